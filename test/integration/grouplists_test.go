//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const usesPeers = "file.peers=[${listener.list.peers}]"

func awaitPeers(s *testcluster.Space, pod *corev1.Pod, want string) {
	s.T.Helper()
	testcluster.Await(s, v1alpha1.PodListenersName(pod.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		assert.Equal(c, want, p.Spec.Extras["listener"].Files["peers"])
	})
}

func TestTypoInAListHoldsBackOnlyTheNewPodsThatNeedIt(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	reader := func(name string, options ...string) *corev1.Pod {
		return schedule(s, node, testcluster.Server(name, testcluster.Inline(append(options, readsDB)...)))
	}
	const spec = selectsDB + ", configMap: {name: db}, lists: "
	twoFixedMembers(s)
	s.Group("db", spec+`{Peers: {item: "${member.name} ${member.address};", separator: ""}}`)
	running := reader("running", usesPeers)
	start(s, running)
	awaitPeers(s, running, "[db-0 203.0.113.1;db-1 203.0.113.2;]")

	s.Group("db", spec+`{Peers: {item: "${member.adress}"}}`)
	s.AwaitGroup("db", v1alpha1.ReasonInvalidTemplate, "member.adress", "use one of member.address")
	s.AwaitEvent("Pod/running", v1alpha1.ReasonInvalidTemplate, "member.adress")
	waiting := []*corev1.Pod{reader("file", usesPeers), reader("launcher", "launcher=true")}
	for _, pod := range waiting {
		assert.Empty(t, s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidTemplate, `ListenerGroup "db"`, "member.adress").Spec.Extras)
	}
	s.AwaitPodListeners(reader("other"), v1alpha1.ReasonReady)
	s.Kubectl("delete", "listener", "db-0")
	awaitPeers(s, running, "[db-1 203.0.113.2;]")
	awaitData(s, "db", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.2:8080", "LISTENER_LIST_PEERS": "db-1 203.0.113.2;"})

	s.Group("db", spec+`{Peers: {item: "${member.address}"}}`)
	awaitPeers(s, running, "[203.0.113.2]")
	for _, pod := range waiting {
		s.AwaitPodListeners(pod, v1alpha1.ReasonReady)
	}
}

func TestMirrorShapesAListFromItsSourcesPods(t *testing.T) {
	s, shop := parallel(t), alone(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB+", shareWith: ["+shop.Name+`], lists: {theirs: {item: "${member.name}"}}`)
	shop.Group("db", "from: {namespace: "+s.Name+`, name: db}, configMap: {name: db}, lists: {own: {item: "${member.pod}"}}`)
	shop.AwaitGroup("db", v1alpha1.ReasonInvalidTemplate, `for the member "db-0"`, v1alpha1.AnnotationPod)
	testcluster.AwaitGone[corev1.ConfigMap](shop, "db")

	s.Kubectl("annotate", "listener", "db-0", v1alpha1.AnnotationPod+"=first")
	awaitData(shop, "db", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.1:8080", "LISTENER_LIST_THEIRS": "db-0", "LISTENER_LIST_OWN": "first"})
}
