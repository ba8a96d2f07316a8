//go:build cluster

package e2e

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestWhatRootStoresInItsVolumeIsRemoved(t *testing.T) {
	s := story(t)
	pod := testcluster.Server("web", testcluster.Inline(nodePort, "launcher=true"))
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("10Mi")}
	s.Create(pod)
	s.Reach("web")
	const files = "cd /listener; find -L * -type f | sort | xargs md5sum | md5sum"
	before := strings.TrimSpace(s.Exec("web", files))

	s.Exec("web", "cd /listener; for f in dump default-address/ports/dump listener.env run; do head -c 15728640 /dev/zero >>$f; done")
	s.AwaitOutput("web", `[ $(du -sk /listener | cut -f1) -lt 2048 ] && echo small`, "small")
	s.AwaitOutput("web", files, before)
	s.Reach("web")
}

// It changes the installation, so it runs alone.
func TestRolloutOfANodePluginThatMayNotWatchStopsAtOneNode(t *testing.T) {
	s := testcluster.New(t)
	system := s.In(testcluster.System)
	pods := map[string]*corev1.Pod{}
	for _, node := range []string{"node-1", "node-2"} {
		s.Create(testcluster.OnNode(node, testcluster.Server(node, testcluster.Inline(nodePort))))
		pods[node] = s.AwaitPod(node)
	}
	runAs := func(account string) {
		system.Kubectl("patch", "daemonset", "listener-csi-node", "--patch", `{"spec": {"template": {"spec": {"serviceAccountName": "`+account+`"}}}}`)
	}
	mend := sync.OnceFunc(func() {
		runAs("listener-csi-node")
		require.NoError(t, testcluster.AwaitInstallation())
	})
	defer mend()
	runAs("default")

	// awaitStop returns the node of the one new plugin.
	awaitStop := func() (node string) {
		s.Eventually(func(c *assert.CollectT) {
			var plugins corev1.PodList
			require.NoError(c, s.Client.List(t.Context(), &plugins, client.InNamespace(system.Name), client.MatchingLabels{"app.kubernetes.io/component": "node"}))
			var isReady []bool
			for _, plugin := range plugins.Items {
				log, err := system.TryKubectl("logs", plugin.Name)
				require.NoError(c, err)
				if isReady = append(isReady, testcluster.IsReady(&plugin)); !testcluster.IsReady(&plugin) {
					node = plugin.Spec.NodeName
					assert.Regexp(c, `"Not ready".*Forbidden.*ClusterRole`, log)
				}
			}
			assert.ElementsMatch(c, []bool{true, false}, isReady)
		})
		return node
	}
	node := awaitStop()
	s.Reach(node)
	require.Len(t, testcluster.VolumeDirs(pods[node]), 1)
	s.Delete(pods[node])
	s.Eventually(func(c *assert.CollectT) { assert.Empty(c, testcluster.VolumeDirs(pods[node])) })
	assert.Equal(t, node, awaitStop())

	mend()
	s.Create(testcluster.OnNode(node, testcluster.Server("later", testcluster.Inline(nodePort))))
	s.Reach("later")
}
