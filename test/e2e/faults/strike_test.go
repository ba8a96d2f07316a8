//go:build cluster

package faults

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

type fault struct {
	name   string
	strike func(node string)
}

const killsAPIServer = "kills the API server"

func (r *run) faults() []fault {
	return []fault{
		{"kills the node plugin", r.killPlugin}, {"kills the leading controller", r.killLeader}, {"freezes the leading controller", r.freezeLeader},
		{"kills kubelet", r.killKubelet}, {killsAPIServer, r.killAPIServer},
	}
}

// signal waits until there is a container to signal, since the last fault may have taken it. It returns its pod.
func (r *run) signal(name string, find func() (*corev1.Pod, error)) (pod *corev1.Pod) {
	r.Eventually(func(c *assert.CollectT) {
		var err error
		pod, err = find()
		require.NoError(c, err)
		require.NoError(c, testcluster.Signal(pod, name))
	})
	return pod
}

func (r *run) killPlugin(node string) {
	system := r.In(testcluster.System)
	r.signal("KILL", func() (*corev1.Pod, error) {
		name, err := system.TryKubectl("get", "pods", "-l", "app.kubernetes.io/component=node", "--field-selector=spec.nodeName=node-"+node, "-o", "jsonpath={.items[0].metadata.name}")
		if err != nil {
			return nil, err
		}
		return testcluster.Find[corev1.Pod](system, name)
	})
}

func (r *run) killLeader(string) { r.signal("KILL", r.Leader) }

// freezeLeader thaws the leader just as its successor has new work, which it would like to do too.
func (r *run) freezeLeader(string) {
	frozen := r.signal("STOP", r.Leader)
	r.Eventually(func(c *assert.CollectT) {
		leader, err := r.Leader()
		require.NoError(c, err)
		assert.NotEqual(c, frozen.Status.ContainerStatuses[0].ContainerID, leader.Status.ContainerStatuses[0].ContainerID)
	})
	r.whileFrozen()
	require.NoError(r.T, testcluster.Signal(frozen, "CONT"))
}

func (r *run) killKubelet(node string) {
	r.Cluster("stop", "kubelet", node)
	r.Cluster("start", "kubelet", node)
}

func (r *run) killAPIServer(string) {
	r.Cluster("stop", "apiserver")
	r.Cluster("start", "apiserver")
}

// clearBackoffOfKubernetes restarts kube-controller-manager. When the API server dies several times in a row, the
// EndpointSlice controller finds its cache stale on each try, and then leaves a Service's old endpoints for up to 1000 s.
func (r *run) clearBackoffOfKubernetes() {
	r.Cluster("stop", "controllers")
	r.Cluster("start", "controllers")
}
