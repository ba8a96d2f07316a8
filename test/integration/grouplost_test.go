//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// These tests are about endpoints that a member gives up, and that a stranger may get next.

// awaitPublished waits until the status of the group "db" has a list of members.
func awaitPublished(s *testcluster.Space, want string) {
	s.T.Helper()
	testcluster.Await(s, "db", func(c *assert.CollectT, g *v1alpha1.ListenerGroup) { assert.Equal(c, want, listed(g.Status.Members)) })
}

func httpEndpoints(list string) map[string]string {
	return map[string]string{"LISTENER_ENDPOINTS_HTTP": list}
}

// twoFixedMembers adds "db-1", at 203.0.113.2, to the member of fixedMember.
func twoFixedMembers(s *testcluster.Space) {
	class := s.Class(testcluster.ManualBalancer)
	fixedMember(s, class)
	s.Listener("db-1", "className: "+class+", "+httpPort)
	s.Kubectl("label", "listener", "db-1", "app=db")
	s.SetBalancer("db-1", "203.0.113.2")
}

func TestGroupStartsAfreshWhenNoMemberIsLeft(t *testing.T) {
	s, shop := parallel(t), alone(t)
	a, b := addNode(s, "a", "192.0.2.1"), addNode(s, "b", "192.0.2.2")
	const class = "listener-class=external-unstable"
	s.Group("db", selectsDB+", minMembers: 2, configMap: {name: db}, shareWith: ["+shop.Name+"]")
	shop.Group("db", "from: {namespace: "+s.Name+", name: db}, configMap: {name: db}")
	pods := []*corev1.Pod{schedule(s, a, member("db-0", class)), schedule(s, a, member("db-1", class))}
	for _, pod := range pods {
		start(s, pod)
	}
	testcluster.Get[corev1.ConfigMap](shop, "db")

	s.Kubectl("delete", "pods", "--all", "--force")
	for _, space := range []*testcluster.Space{s, shop} {
		awaitPublished(space, "")
		testcluster.AwaitGone[corev1.ConfigMap](space, "db")
	}
	client, first := schedule(shop, a, testcluster.Server("client", testcluster.Inline(readsDB))), schedule(s, b, member("db-0", class))
	assert.Empty(t, s.AwaitPodListeners(first, v1alpha1.ReasonWaitingForMembers).Spec.Listeners)
	assert.Empty(t, shop.AwaitPodListeners(client, v1alpha1.ReasonWaitingForMembers).Spec.Extras)

	schedule(s, b, member("db-1", class))
	awaitList(s, first, "db-0=192.0.2.2 db-1=192.0.2.2")
	awaitList(shop, client, "db-0=192.0.2.2 db-1=192.0.2.2")
	testcluster.Get[corev1.ConfigMap](shop, "db")
}

func TestGroupWithAProblemStillFollowsTheMembersThatItLists(t *testing.T) {
	t.Parallel()
	for reason, spec := range map[string]string{
		v1alpha1.ReasonWaitingForMembers:   selectsDB + ", minMembers: 3",
		v1alpha1.ReasonNoMatchingListeners: "selector: {matchLabels: {app: bd}}",
		v1alpha1.ReasonInvalidGroup:        "selector: {matchExpressions: [{key: app, operator: Equal}]}",
	} {
		t.Run(reason, func(t *testing.T) {
			s := parallel(t)
			twoFixedMembers(s)
			s.Group("db", selectsDB+", minMembers: 2, configMap: {name: db}")
			pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("client", testcluster.Inline(readsDB)))
			start(s, pod)
			s.Group("db", spec+", configMap: {name: db}")
			assert.Len(t, s.AwaitGroup("db", reason).Status.Members, 2)

			s.Kubectl("delete", "listener", "db-1")
			awaitList(s, pod, "db-0=203.0.113.1")
			s.SetBalancer("db-0", "203.0.113.9")
			awaitList(s, pod, "db-0=203.0.113.9")
			awaitData(s, "db", httpEndpoints("203.0.113.9:8080"))
		})
	}
}

func TestGroupThatAFinalizerHoldsStillFollowsItsMembers(t *testing.T) {
	s := parallel(t)
	twoFixedMembers(s)
	s.Group("db", selectsDB+", minMembers: 2, configMap: {name: db}")
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	testcluster.Edit(s, "db", func(g *v1alpha1.ListenerGroup) { g.Finalizers = []string{"example.com/hold"} })
	s.Kubectl("delete", "listenergroup/db", "listener/db-1", "--wait=false")
	awaitPublished(s, "db-0=203.0.113.1")
	testcluster.AwaitGone[corev1.ConfigMap](s, "db")
}

func TestMemberThatLosesItsLoadBalancerLeaves(t *testing.T) {
	s := parallel(t)
	twoFixedMembers(s)
	s.Group("db", selectsDB)
	awaitPublished(s, "db-0=203.0.113.1 db-1=203.0.113.2")
	s.SetBalancer("db-1")
	awaitPublished(s, "db-0=203.0.113.1")
}

func TestMemberWhosePodIsAwayLeavesOnceItsEndpointIsFree(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		ip, class string // Other tests have nodes too, and none of them may have this IP.
		giveUp    func(*testcluster.Space, *corev1.Node)
	}{
		"host port":        {ip: "192.0.2.211", class: "{serviceType: ClusterIP, hostPorts: true}"},
		"pinned host port": {ip: "192.0.2.212", class: "{serviceType: ClusterIP, hostPorts: true, pinnedNodePorts: true}"},
		"node is deleted":  {"192.0.2.213", "{serviceType: NodePort}", func(s *testcluster.Space, node *corev1.Node) { s.Delete(node) }},
		"another node port": {"192.0.2.214", "{serviceType: NodePort}", func(s *testcluster.Space, _ *corev1.Node) {
			testcluster.Edit(s, "db-0", func(l *v1alpha1.Listener) { l.Spec.Ports[0].Name = "renamed" })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			node, claim := addNode(s, "a", row.ip), testcluster.Claim("db-0", "listener-class="+s.Class(row.class))
			claim.Labels = map[string]string{"app": "db"}
			s.Create(claim)
			s.Group("db", selectsDB)
			pod := testcluster.Server("db-0", testcluster.Claimed("db-0"))
			pod.Spec.Containers[0].Ports[0].HostPort = 8000
			start(s, schedule(s, node, pod))
			awaitHosts(s, "db-0", row.ip)
			awaitPublished(s, "db-0="+row.ip)

			kill(s, pod)
			if row.giveUp != nil {
				s.AwaitListener("db-0", v1alpha1.ReasonWaitingForPods)
				awaitPublished(s, "db-0="+row.ip)
				row.giveUp(s, node)
			}
			awaitPublished(s, "")
		})
	}
}

func TestConfigMapThatCannotBeWrittenAsAskedNamesNoLostEndpoint(t *testing.T) {
	s := parallel(t)
	twoFixedMembers(s)
	s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "taken"}})
	s.Group("db", selectsDB+`, minMembers: 2, configMap: {name: db, data: {URI: "db://${listener.endpoints.http}/"}}`)
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	s.Group("db", selectsDB+`, configMap: {name: taken, data: {URI: "db://${listener.endpoints.htp}/"}}`)
	s.AwaitGroup("db", v1alpha1.ReasonInvalidTemplate)
	s.Kubectl("delete", "listener", "db-0")
	awaitData(s, "db", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.2:8080", "URI": "db://203.0.113.2:8080/"})
}

func TestListThatARunningPodKeepsNamesNoLostEndpoint(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		reason string
		cut    func(s, shop *testcluster.Space)
	}{
		"consent is withdrawn": {v1alpha1.ReasonNotShared, func(s, _ *testcluster.Space) { s.Group("db", selectsDB) }},
		"group is deleted":     {v1alpha1.ReasonNotShared, func(s, _ *testcluster.Space) { s.Kubectl("delete", "listenergroup", "db") }},
		"typo in the group":    {v1alpha1.ReasonGroupNotFound, func(_, shop *testcluster.Space) { annotateClient(shop, "listener-group=bd") }},
		"typo in an option":    {v1alpha1.ReasonInvalidVolume, func(_, shop *testcluster.Space) { annotateClient(shop, "launcher=perhaps") }},
		"typo in the file":     {v1alpha1.ReasonInvalidVolume, func(_, shop *testcluster.Space) { annotateClient(shop, "file.peers=${listener.typo}") }},
	} {
		t.Run(name, func(t *testing.T) {
			s, shop := parallel(t), alone(t)
			twoFixedMembers(s)
			s.Group("db", selectsDB+", minMembers: 2, shareWith: ["+shop.Name+"]")
			shop.Group("db", "from: {namespace: "+s.Name+`, name: db}, lists: {x: {item: "${member.address} ${member.port.http}"}}`)
			volume := testcluster.Inline(readsDB, "file.peers=[${listener.endpoints.http}] [${listener.list.x}]")
			pod := schedule(shop, addNode(s, "a", "192.0.2.1"), testcluster.Server("client", volume))
			start(shop, pod)
			row.cut(s, shop)
			assert.Len(t, shop.AwaitPodListeners(pod, row.reason).Spec.Extras["listener"].Members, 2)

			s.Kubectl("delete", "listener", "db-0")
			assert.Equal(t, "[203.0.113.2:8080] [203.0.113.2 8080]", awaitList(shop, pod, "db-1=203.0.113.2").Spec.Extras["listener"].Files["peers"])
			s.SetBalancer("db-1")
			assert.Equal(t, "[] []", awaitList(shop, pod, "").Spec.Extras["listener"].Files["peers"])
		})
	}
}

func annotateClient(s *testcluster.Space, option string) {
	testcluster.Edit(s, "client", func(p *corev1.Pod) { testcluster.Override(&p.ObjectMeta, option) })
}
