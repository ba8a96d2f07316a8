//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	selectsDB = "selector: {matchLabels: {app: db}}"
	readsDB   = "listener-group=db"
)

// member returns a pod whose inline volume gives it a Listener with the label app=db, and reads the group "db".
func member(name string, options ...string) *corev1.Pod {
	pod := testcluster.Server(name, testcluster.Inline(append(options, readsDB)...))
	pod.Labels["app"] = "db"
	return pod
}

// listed writes members as "db-0=192.0.2.1 db-1=192.0.2.2".
func listed(members []v1alpha1.GroupMember) string {
	var words []string
	for _, m := range members {
		words = append(words, strings.TrimSuffix(m.Name, "-listener")+"="+m.Address)
	}
	return strings.Join(words, " ")
}

// awaitList waits until a pod's volume holds a list of members, and returns its PodListeners.
func awaitList(s *testcluster.Space, pod *corev1.Pod, want string) *v1alpha1.PodListeners {
	s.T.Helper()
	return testcluster.Await(s, v1alpha1.PodListenersName(pod.UID), func(c *assert.CollectT, p *v1alpha1.PodListeners) {
		assert.Equal(c, want, listed(p.Spec.Extras["listener"].Members))
	})
}

// fixedMember writes the Listener "db-0" with the label app=db, whose load balancer has the address 203.0.113.1.
func fixedMember(s *testcluster.Space, class string) {
	s.Listener("db-0", "className: "+class+", "+httpPort)
	s.Kubectl("label", "listener", "db-0", "app=db")
	s.SetBalancer("db-0", "203.0.113.1")
}

func TestMembersOnNodesKnowEachOtherBeforeTheyStart(t *testing.T) {
	t.Parallel()
	for way, class := range map[string]string{"NodePort": "{serviceType: NodePort}", "HostPort": "{serviceType: ClusterIP, hostPorts: true}"} {
		t.Run(way, func(t *testing.T) {
			s := parallel(t)
			a, b, class := addNode(s, "a", "192.0.2.1"), addNode(s, "b", "192.0.2.2"), "listener-class="+s.Class(class)
			pod := func(name string, node *corev1.Node) *corev1.Pod {
				p := member(name, class)
				p.Spec.Containers[0].Ports[0].HostPort = 8000 + int32(len(name))
				return schedule(s, node, p)
			}
			first := pod("db-10", a)
			s.AwaitEvent("Pod/db-10", v1alpha1.ReasonGroupNotFound, "create it")
			s.Group("db", selectsDB+", minMembers: 2")
			s.AwaitGroup("db", v1alpha1.ReasonWaitingForMembers, "only 1 of the 2")
			assert.Empty(t, s.AwaitPodListeners(first, v1alpha1.ReasonWaitingForMembers).Spec.Listeners)

			second := pod("db-2", b)
			for _, pod := range []*corev1.Pod{first, second} {
				spec := s.AwaitPodListeners(pod, v1alpha1.ReasonReady).Spec
				assert.Equal(t, "db-2=192.0.2.2 db-10=192.0.2.1", listed(spec.Extras["listener"].Members))
				require.Len(t, spec.Listeners["listener"].IngressAddresses, 1, "no member's address belongs in the pod's certificate")
				assert.Contains(t, spec.Extras["listener"].Members, v1alpha1.GroupMember{Name: pod.Name + "-listener", IngressAddress: spec.Listeners["listener"].IngressAddresses[0]})
			}

			// A latecomer's very first files have itself.
			third := s.AwaitPodListeners(pod("db-100", b), v1alpha1.ReasonReady)
			assert.Len(t, third.Spec.Extras["listener"].Members, 3)
			assert.EqualValues(t, 1, third.Generation)
		})
	}
}

func TestOneMembersChangeCostsOneWriteForEachReader(t *testing.T) {
	s := alone(t)
	node, class := addNode(s, "a", "192.0.2.1"), "listener-class="+s.Class(testcluster.ManualBalancer)
	runPlugin(s, node)
	s.Group("db", selectsDB+", minMembers: 3, configMap: {name: db}")
	pods := []*corev1.Pod{schedule(s, node, testcluster.Server("client", testcluster.Inline(readsDB)))}
	for i := range 3 {
		pods = append(pods, schedule(s, node, member(fmt.Sprint("db-", i), class, "file.peers=${listener.endpoints.http}")))
		s.SetBalancer(pods[i+1].Name+"-listener", fmt.Sprint("203.0.113.", i))
	}
	for _, pod := range pods {
		start(s, pod)
	}
	awaitIdle(t)
	before := len(writesIn(s))

	s.SetBalancer("db-1-listener", "203.0.113.9")
	want := map[string]int{"listeners/status db-1-listener": 1, "listenergroups/status db": 1, "configmaps db": 1}
	for _, pod := range pods {
		want["podlisteners "+awaitList(s, pod, "db-0=203.0.113.0 db-1=203.0.113.9 db-2=203.0.113.2").Name] = 1
	}
	awaitIdle(t)
	got := map[string]int{}
	for _, call := range writesIn(s)[before:] {
		got[call.Resource()+" "+call.ObjectRef.Name]++
	}
	assert.Equal(t, want, got)

	bystander := s.AwaitPodListeners(pods[1], v1alpha1.ReasonReady).Spec
	assert.Equal(t, "203.0.113.0:8080,203.0.113.9:8080,203.0.113.2:8080", bystander.Extras["listener"].Files["peers"])
	assert.Empty(t, bystander.Listeners["listener"].StartedWith, "a change of members is no change of address")
	assert.Empty(t, s.AwaitPodListeners(pods[0], v1alpha1.ReasonReady).Spec.Listeners, "secret-operator must find no entry without an address")
	assert.Len(t, testcluster.Get[corev1.Pod](s, "client").Labels, 1, "a pod that only reads gets no traffic")
	awaitMetric(s, `listener_csi_group_members{group="db",group_namespace="`+s.Name+`"}`, 3)
	awaitLogged(s, "Changed ListenerGroup db: it lists 3 members (joined: none; with another address: db-1-listener; left: none)")
}

func TestMemberOutlastsARestartAndLeavesAfterFiveMinutes(t *testing.T) {
	s := alone(t)
	a, b := addNode(s, "a", "192.0.2.1"), addNode(s, "b", "192.0.2.2")
	pod := func(name string, node *corev1.Node) *corev1.Pod {
		return schedule(s, node, testcluster.Server(name, testcluster.Claimed(name)))
	}
	s.Group("db", selectsDB)
	for _, name := range []string{"db-0", "db-1"} {
		claim := testcluster.Claim(name, "listener-class=external-unstable", readsDB)
		claim.Labels = map[string]string{"app": "db"}
		s.Create(claim)
	}
	stays, restarts := pod("db-0", a), pod("db-1", a)
	start(s, stays)
	start(s, restarts)
	version := awaitList(s, stays, "db-0=192.0.2.1 db-1=192.0.2.1").ResourceVersion

	kill(s, restarts)
	s.AwaitListener("db-1", v1alpha1.ReasonWaitingForPods)
	restart(t)
	restarts = pod("db-1", a)
	start(s, restarts)
	awaitIdle(t)
	assert.Equal(t, version, s.AwaitPodListeners(stays, v1alpha1.ReasonReady).ResourceVersion)

	kill(s, restarts)
	restarts = pod("db-1", b)
	assert.EqualValues(t, 1, awaitList(s, restarts, "db-0=192.0.2.1 db-1=192.0.2.2").Generation, "its first list had its old address")

	kill(s, restarts)
	testcluster.Await(s, "db-1", func(c *assert.CollectT, l *v1alpha1.Listener) {
		assert.True(c, meta.IsStatusConditionFalse(l.Status.Conditions, v1alpha1.ConditionMounted))
	})
	awaitList(s, stays, "db-0=192.0.2.1 db-1=192.0.2.2")
	testcluster.EditStatus(s, "db-1", func(l *v1alpha1.Listener) {
		meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted).LastTransitionTime = metav1.NewTime(time.Now().Add(2*time.Second - 5*time.Minute))
	})
	awaitList(s, stays, "db-0=192.0.2.1")
}

func TestShortGroupInTheEndLetsANewcomerStart(t *testing.T) {
	s := parallel(t)
	s.Patience += 30 * time.Second // for which the newcomer waits
	a, b := addNode(s, "a", "192.0.2.1"), addNode(s, "b", "192.0.2.2")
	const class = "listener-class=external-unstable"
	s.Group("db", selectsDB+", minMembers: 3")
	for _, pod := range []*corev1.Pod{schedule(s, a, member("db-0", class)), schedule(s, a, member("db-1", class)), schedule(s, a, member("db-2", class))} {
		start(s, pod)
	}
	s.Kubectl("delete", "pods", "db-1", "db-2", "--force")
	awaitPublished(s, "db-0=192.0.2.1")
	awaitList(s, schedule(s, a, testcluster.Server("client", testcluster.Inline(readsDB))), "db-0=192.0.2.1")

	newcomer := schedule(s, b, member("db-1", class))
	assert.Empty(t, s.AwaitPodListeners(newcomer, v1alpha1.ReasonWaitingForMembers).Spec.Listeners, "the other may be about to come back too")
	assert.NotEmpty(t, awaitList(s, newcomer, "db-0=192.0.2.1 db-1=192.0.2.2").Spec.Listeners)
}

func TestMembersThatWouldWaitForEachOtherAreTold(t *testing.T) {
	s := parallel(t)
	pod := member("db", internal)
	set := testcluster.StatefulSet(pod, 3)
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	s.Create(set)
	s.Group("db", selectsDB+", minMembers: 3")
	pod.Name, pod.OwnerReferences = "db-0", []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	schedule(s, addNode(s, "a", "192.0.2.1"), pod)
	for _, object := range []string{"ListenerGroup/db", "Pod/db-0"} {
		s.AwaitEvent(object, v1alpha1.ReasonMembersWaitForEachOther, `StatefulSet "db"`, "podManagementPolicy: Parallel")
	}
	s.Group("db", selectsDB)
	start(s, pod)
}

func TestGroupThatIsBrokenLeavesARunningPodItsList(t *testing.T) {
	s := parallel(t)
	class := s.Class(testcluster.ManualBalancer)
	s.Group("db", selectsDB)
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), member("db-0", "listener-class="+class))
	s.SetBalancer("db-0-listener", "203.0.113.1")
	start(s, pod)
	for spec, want := range map[string][]string{
		"selector: {matchLabels: {app: bd}}":                          {v1alpha1.ReasonNoMatchingListeners, `"app=bd"`},
		selectsDB + ", className: other":                              {v1alpha1.ReasonNoMatchingListeners, "have the classes: " + class},
		"selector: {matchExpressions: [{key: app, operator: Equal}]}": {v1alpha1.ReasonInvalidGroup, "the operators are"},
	} {
		s.Group("db", spec)
		s.AwaitGroup("db", want[0], want[1])
		assert.Equal(t, "db-0=203.0.113.1", listed(s.AwaitPodListeners(pod, want[0], want[1]).Spec.Extras["listener"].Members))
	}

	s.Kubectl("delete", "listenergroup", "db")
	assert.Equal(t, "db-0=203.0.113.1", listed(s.AwaitPodListeners(pod, v1alpha1.ReasonGroupNotFound, "keeps its last good files").Spec.Extras["listener"].Members))
	s.SetBalancer("db-0-listener", "203.0.113.2")
	awaitPodHosts(s, pod, "203.0.113.2")
	awaitList(s, pod, "")
}

func TestGroupPastItsLimit(t *testing.T) {
	s := alone(t)
	var ports []string
	for i := range 100 {
		ports = append(ports, fmt.Sprintf("{name: p%d, port: %d}", i, 1000+i))
	}
	for i := range 41 {
		s.Listener(fmt.Sprint("db-", i), "className: cluster-internal, ports: ["+strings.Join(ports, ",")+"]")
	}
	awaitIdle(t)
	s.Group("db", "selector: {}")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("client", testcluster.Inline(readsDB)))
	s.AwaitGroup("db", v1alpha1.ReasonTooManyMembers, "narrow spec.selector")
	s.AwaitEvent("Pod/client", v1alpha1.ReasonTooManyMembers, "narrow spec.selector")
	s.Kubectl("delete", "listener", "db-40")
	assert.Len(t, s.AwaitPodListeners(pod, v1alpha1.ReasonReady).Spec.Extras["listener"].Members, 40)
	s.Kubectl("delete", "listeners", "--all", "--wait=false") // They would slow every later restart of the controller.
}

func TestMemberThatReadsThroughAnotherVolumeFindsItselfInItsFirstList(t *testing.T) {
	s := parallel(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB)
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	pod := member("db-1")
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "own", VolumeSource: testcluster.Inline("listener-class=external-unstable")})
	pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "own", MountPath: "/own"})
	schedule(s, addNode(s, "a", "192.0.2.1"), pod)
	assert.EqualValues(t, 1, awaitList(s, pod, "db-0=203.0.113.1 db-1-own=192.0.2.1").Generation)
}
