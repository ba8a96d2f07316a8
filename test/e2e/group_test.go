//go:build cluster

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestMembersKnowEachOtherFromTheirFirstInstruction(t *testing.T) {
	s, shop := story(t), testcluster.New(t)
	set := testcluster.Persistent("db", 3, nodePort, "listener-group=db", "file.peers=Peers = ${listener.endpoints.http}")
	command := set.Spec.Template.Spec.Containers[0].Command
	command[2] = "cp /listener/peers /tmp/first; " + command[2]
	s.Create(set)
	s.Group("db", "selector: {matchLabels: {app: db}}, minMembers: 3, shareWith: ["+shop.Name+"]")
	shop.Group("db", "from: {namespace: "+s.Name+", name: db}")
	shop.Create(testcluster.Server("client", testcluster.Ephemeral("listener-group=db")))

	endpoints := []string{s.Reach("db-0"), s.Reach("db-1"), s.Reach("db-2")}
	for i := range 3 {
		assert.Equal(t, "Peers = "+strings.Join(endpoints, ","), s.Exec(fmt.Sprint("db-", i), "cat /tmp/first"))
	}
	shop.AwaitPod("client")
	const askAll = `for m in /listener/members/*; do wget -qO- "http://$(cat $m/address):$(cat $m/ports/http)"; done`
	shop.AwaitOutput("client", askAll, "db-0\ndb-1\ndb-2")
	assert.Empty(t, shop.Kubectl("get", "listeners,services", "-o", "name"))
	assert.Regexp(t, `\ndb +3 +3 +True +Ready `, s.Kubectl("get", "listenergroups"))

	s.Kubectl("scale", "statefulset/db", "--replicas=4")
	endpoints = append(endpoints, s.Reach("db-3"))
	assert.Equal(t, "Peers = "+strings.Join(endpoints, ","), s.Exec("db-3", "cat /tmp/first"))
	shop.AwaitOutput("client", `. /listener/listener.env; echo "$LISTENER_ENDPOINTS_HTTP"`, strings.Join(endpoints, ","))
	s.NoEvent("Pod/db-0", "AddressChanged")
}

func TestRollingUpdateMovesAStatefulSetToAnotherClass(t *testing.T) {
	s := story(t)
	s.Create(testcluster.Persistent("db", 2, "listener-class="+s.Class("{serviceType: NodePort, pinnedNodePorts: true}")))
	s.Reach("db-0")
	s.Reach("db-1")
	const uids = "jsonpath={.items[*].metadata.uid}"
	before, pinOf := s.Kubectl("get", "pvc,listeners", "-o", uids), func(pod string) string {
		return volume.PinnedNode(testcluster.Get[corev1.PersistentVolume](s, testcluster.Get[corev1.PersistentVolumeClaim](s, "listener-"+pod).Spec.VolumeName))
	}
	stays, moves := s.AwaitPod("db-0"), s.AwaitPod("db-1")
	require.Equal(t, moves.Spec.NodeName, pinOf("db-1"))
	oldEndpoint := s.Endpoint("db-0")

	// The new pod of db-1 cannot run on the node that it is pinned to, so it starts only if the pin is freed.
	testcluster.Edit(s, "db", func(set *appsv1.StatefulSet) {
		testcluster.Override(&set.Spec.Template.ObjectMeta, balancer)
		set.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: map[string]string{"node-1": "node-2", "node-2": "node-1"}[moves.Spec.NodeName]}
		set.Spec.UpdateStrategy.RollingUpdate.Partition = new(int32(1))
	})
	s.AwaitPod("db-1", moves)
	assert.Regexp(t, `:8080$`, s.Reach("db-1"))
	s.AwaitAnswer(oldEndpoint, "db-0")

	// That of db-0 can, so the scheduler and kubelet may be at work while its PersistentVolume is replaced.
	testcluster.Edit(s, "db", func(set *appsv1.StatefulSet) {
		set.Spec.Template.Spec.NodeSelector, set.Spec.UpdateStrategy.RollingUpdate.Partition = nil, new(int32(0))
	})
	s.AwaitPod("db-0", stays)
	assert.Regexp(t, `:8080$`, s.Reach("db-0"))
	assert.Empty(t, pinOf("db-0")+pinOf("db-1"))
	assert.Equal(t, before, s.Kubectl("get", "pvc,listeners", "-o", uids))
	assert.Equal(t, "LoadBalancer", s.AwaitListener("listener-db-0", v1alpha1.ReasonReady).Status.Type)
}
