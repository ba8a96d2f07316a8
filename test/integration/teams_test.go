//go:build integration

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const forNobody = "allowedNamespaces: {matchLabels: {team: nobody}}"

func TestForbiddenClassShapesNothingOfAListener(t *testing.T) {
	s := parallel(t)
	office := s.Class(quietBalancer)
	s.Admit(office, "192.0.2.0/24")
	public := s.Class("{serviceType: LoadBalancer, serviceAnnotations: {metallb.io/address-pool: public}, " + forNobody + "}")
	s.Admit(public, "0.0.0.0/0")
	s.Listener("db", "className: "+office+", sourceRanges: [192.0.2.7], "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)
	before := testcluster.Get[corev1.Service](s, "db")

	s.Listener("db", "className: ' "+strings.ToUpper(public)+"', "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonClassNotAllowed, public)
	assert.Equal(t, before, testcluster.Get[corev1.Service](s, "db"))

	s.PatchClass(office, forNobody)
	awaitClosed(s, "db", true)
}

func TestListenerStaysClosedUntilItHasLeftAForbiddenClass(t *testing.T) {
	s := parallel(t)
	public := s.Class("{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, serviceAnnotations: {metallb.io/address-pool: public}}")
	s.Listener("db", "className: "+public+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer)

	other := s.Class(quietBalancer)
	s.Listener("db", "className: "+other+", ports: [{name: a_b, port: 8080}]")
	s.AwaitListener("db", v1alpha1.ReasonInvalidPorts)
	s.PatchClass(public, forNobody)
	s.AwaitListener("db", v1alpha1.ReasonInvalidPorts, "is closed", public)
	closed := awaitClosed(s, "db", true)

	s.Listener("db", "className: "+other+", "+httpPort)
	assert.Empty(t, s.AwaitListener("db", v1alpha1.ReasonWaitingForLoadBalancer).Status.FormerClassName)
	assert.NotEqual(t, closed.UID, awaitClosed(s, "db", false).UID, "the load balancer would keep the address of the class that it has left")
}

func annotate(s *testcluster.Space, pod *corev1.Pod, options ...string) {
	testcluster.Edit(s, pod.Name, func(p *corev1.Pod) { testcluster.Override(&p.ObjectMeta, options...) })
}

// runBehindBalancer runs a pod whose class needs no load balancer to give it an address.
func runBehindBalancer(s *testcluster.Space, pod *corev1.Pod) *corev1.Pod {
	start(s, schedule(s, addNode(s, pod.Name, "192.0.2.1"), pod))
	return pod
}

const namedBalancer = "{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, advertisedHost: '{listener}.{namespace}.example.com'}"

func TestSourceRangesHoldDespiteAMistakeInAnotherOption(t *testing.T) {
	s := parallel(t)
	pod := runBehindBalancer(s, testcluster.Server("db", testcluster.Inline("listener-class="+s.Class(namedBalancer))))
	annotate(s, pod, "source-ranges=192.0.2.0/24", "same-port=maybe")
	awaitRanges(s, "db-listener", "192.0.2.0/24")

	annotate(s, pod, "source-ranges=", "source-range=192.0.2.7")
	s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidVolume)
	awaitRanges(s, "db-listener", "192.0.2.7/32")

	annotate(s, pod, "source-range=", "source-ranges=0.0.0.0/0", "same-port=perhaps")
	s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidVolume, "perhaps")
	assert.Equal(t, []string{"192.0.2.7/32"}, testcluster.Get[v1alpha1.Listener](s, "db-listener").Spec.SourceRanges)

	annotate(s, pod, "source-ranges="+strings.Repeat("192.0.2.7, ", 400))
	awaitClosed(s, "db-listener", true)

	annotate(s, pod, "source-ranges=", "same-port=")
	awaitClosed(s, "db-listener", false)
	awaitRanges(s, "db-listener")
}

func TestSourceRangesCloseAListenerWhoseClassIsGone(t *testing.T) {
	s := parallel(t)
	class := s.Class(namedBalancer)
	pod := runBehindBalancer(s, testcluster.Server("db", testcluster.Inline("listener-class="+class, "source-ranges=192.0.2.0/24")))
	s.Kubectl("delete", "listenerclass", class)
	s.AwaitListener("db-listener", v1alpha1.ReasonClassNotFound)
	awaitClosed(s, "db-listener", false)
	annotate(s, pod, "source-ranges=192.0.2.0/25")
	awaitClosed(s, "db-listener", true)
}

func TestPodsOfOneClaimGetTheNarrowestRangesAmongThem(t *testing.T) {
	s := parallel(t)
	s.Create(testcluster.Claim("db", "listener-class="+s.Class(namedBalancer), "source-ranges=192.0.2.0/24"))
	node := addNode(s, "a", "192.0.2.1")
	a, b := schedule(s, node, testcluster.Server("a", testcluster.Claimed("db"))), schedule(s, node, testcluster.Server("b", testcluster.Claimed("db")))
	start(s, a)
	start(s, b)
	awaitRanges(s, "db", "192.0.2.0/24")
	annotate(s, b, "source-ranges=192.0.2.0/25, 198.51.100.0/24")
	awaitRanges(s, "db", "192.0.2.0/25")
	kill(s, b)
	awaitRanges(s, "db", "192.0.2.0/24")
}

func TestPodThatAsksForRangesLeavesAListenerThatItHasJoined(t *testing.T) {
	s := parallel(t)
	s.Listener("db", "className: "+s.Class(namedBalancer)+", "+httpPort)
	pod := runBehindBalancer(s, testcluster.Server("db", testcluster.Inline("listener-name=db")))
	annotate(s, pod, "source-ranges=192.0.2.0/24")
	s.AwaitPodListeners(pod, v1alpha1.ReasonInvalidVolume, "spec.sourceRanges")
	assert.Empty(t, podstate.MountedListeners(testcluster.Get[corev1.Pod](s, "db")))
}

func TestPodDoesNotStartWithRangesThatWouldBeIgnored(t *testing.T) {
	s := parallel(t)
	node, class := addNode(s, "a", "192.0.2.1"), "listener-class="+s.Class(namedBalancer)
	onPod, inVolume := testcluster.Server("a", testcluster.Inline(class)), testcluster.Server("b", testcluster.Inline(class))
	onPod.Annotations = testcluster.Options("source-ranges=192.0.2.0/24")
	inVolume.Spec.Volumes[0].CSI.VolumeAttributes["sourceRanges"] = "192.0.2.0/24"
	for _, pod := range []*corev1.Pod{onPod, inVolume} {
		assert.Empty(t, s.AwaitPodListeners(schedule(s, node, pod), v1alpha1.ReasonInvalidVolume, v1alpha1.OptionSourceRanges).Spec.Listeners)
	}
	assert.Empty(t, s.Kubectl("get", "listeners", "-o", "name"))
}

func TestUnmountedListenerGivesUpItsServiceAcrossAChangeOfLeader(t *testing.T) {
	s := alone(t)
	node := addNode(s, "a", "192.0.2.1")
	const named = "serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, releaseUnmountedAfter: 1h, advertisedHost: "
	own, shared := s.Class("{"+named+"'{listener}.{namespace}.example.com'}"), s.Class("{"+named+"'{namespace}.example.com', sharedLoadBalancer: {"+tenNumbers+"}}")
	classes := map[string]string{"own": own, "shared": shared, "recent": own, "default": s.Class(namedBalancer)}
	s.Listener("written", "className: "+own+", "+httpPort)
	for name, class := range classes {
		s.Create(testcluster.Claim(name, "listener-class="+class))
		pod := schedule(s, node, testcluster.Server(name, testcluster.Claimed(name)))
		start(s, pod)
		kill(s, pod)
	}
	for _, name := range []string{"own", "shared", "recent", "default", "written"} {
		testcluster.Await(s, name, func(c *assert.CollectT, l *v1alpha1.Listener) {
			assert.True(c, meta.IsStatusConditionFalse(l.Status.Conditions, v1alpha1.ConditionMounted))
		})
	}
	claim := testcluster.Get[corev1.PersistentVolumeClaim](s, "own")
	s.PatchClass(shared, forNobody)
	awaitClosed(s, "shared", true)

	// Almost an hour passes while nobody leads.
	require.NoError(t, running.stop())
	for _, name := range []string{"own", "shared", "default", "written"} {
		testcluster.EditStatus(s, name, func(l *v1alpha1.Listener) {
			meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted).LastTransitionTime = metav1.NewTime(time.Now().Add(4*time.Second - time.Hour))
		})
	}
	resume(t, "--shared-load-balancer-grace=1s")
	t.Cleanup(func() { restart(t) })
	for _, name := range []string{"own", "shared"} {
		assert.Empty(t, s.AwaitListener(name, v1alpha1.ReasonReleased, "1h").Status.IngressAddresses)
		testcluster.AwaitGone[corev1.Service](s, name)
	}
	testcluster.AwaitGone[corev1.Service](s, shared+"-shared-1")
	assert.NotContains(t, testcluster.Get[v1alpha1.Listener](s, "shared").Annotations, v1alpha1.AnnotationSharedPorts, "it would keep its number reserved")
	for _, name := range []string{"recent", "default", "written"} {
		s.AwaitListener(name, v1alpha1.ReasonReady)
	}
	assert.Equal(t, claim, testcluster.Get[corev1.PersistentVolumeClaim](s, "own"))

	// Only a pod brings a Service back.
	s.PatchClass(own, "releaseUnmountedAfter: null")
	s.PatchClass(shared, "allowedNamespaces: null")
	awaitIdle(t)
	s.AwaitListener("own", v1alpha1.ReasonReleased)
	for _, name := range []string{"own", "shared"} {
		assert.NotEmpty(t, start(s, schedule(s, node, testcluster.Server(name, testcluster.Claimed(name)))).IngressAddresses)
		testcluster.Get[corev1.Service](s, name)
	}
}
