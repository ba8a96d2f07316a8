//go:build integration

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// sharedClass makes a class whose shared load balancers need no node ports, and returns its name. It publishes a host
// name for each Listener, so that nobody has to give those load balancers an address.
func sharedClass(s *testcluster.Space, shared string) string {
	return s.Class(`{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, advertisedHost: "{listener}.{namespace}.example.com", sharedLoadBalancer: {` + shared + "}}")
}

const tenNumbers = "firstPort: 20000, lastPort: 20009"

// routes describes the numbers that the ledgers of a namespace hold, and where its EndpointSlices lead them.
// "web 8080 web@198.19.0.1:8080" means that the number is for the port 8080 of the Listener web, and leads to the pod web.
func routes(t require.TestingT, s *testcluster.Space) map[int32]string {
	var ledgers corev1.ConfigMapList
	var list discoveryv1.EndpointSliceList
	require.NoError(t, s.Client.List(s.T.Context(), &ledgers, client.InNamespace(s.Name), client.HasLabels{v1alpha1.LabelSharedByClass}))
	require.NoError(t, s.Client.List(s.T.Context(), &list, client.InNamespace(s.Name)))
	found := map[int32]string{}
	for _, ledger := range ledgers.Items {
		for number, value := range ledger.Data {
			var r sharedport.Reservation
			if json.Unmarshal([]byte(value), &r) == nil && r.FreedAt.IsZero() {
				found[intstr.Parse(number).IntVal] = fmt.Sprint(r.Listener, " ", r.Port)
			}
		}
	}
	slices.SortFunc(list.Items, func(a, b discoveryv1.EndpointSlice) int {
		return cmp.Compare(sharedport.PodOf(&a), sharedport.PodOf(&b))
	})
	for _, slice := range list.Items {
		require.Len(t, slice.Endpoints, 1, slice.Name)
		for _, port := range slice.Ports {
			_, number, _ := strings.Cut(*port.Name, "-")
			found[intstr.Parse(number).IntVal] += fmt.Sprintf(" %s@%s:%d", slice.Endpoints[0].TargetRef.Name, slice.Endpoints[0].Addresses[0], *port.Port)
		}
	}
	return found
}

func awaitRoutes(s *testcluster.Space, want map[int32]string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) { assert.Equal(c, want, routes(c, s)) })
}

// expireReservations lets ten minutes pass for the numbers of a class that have been freed, once there is one.
func expireReservations(s *testcluster.Space, class string) {
	s.T.Helper()
	freedAt := regexp.MustCompile(`"freedAt":"[^"]*"`)
	testcluster.Await(s, sharedport.LedgerName(class), func(c *assert.CollectT, ledger *corev1.ConfigMap) { assert.Regexp(c, freedAt, fmt.Sprint(ledger.Data)) })
	testcluster.Edit(s, sharedport.LedgerName(class), func(ledger *corev1.ConfigMap) {
		for number, value := range ledger.Data {
			ledger.Data[number] = freedAt.ReplaceAllString(value, `"freedAt":"`+time.Now().Add(2*time.Second-10*time.Minute).Format(time.RFC3339)+`"`)
		}
	})
}

func editRange(s *testcluster.Space, class string, first, last v1alpha1.PortNumber) {
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) {
		c.Spec.SharedLoadBalancer.FirstPort, c.Spec.SharedLoadBalancer.LastPort = first, last
	})
}

func TestSharedRangeThatIsBackwardsFullOrNarrowed(t *testing.T) {
	s := parallel(t)
	node, class := addNode(s, "a", "192.0.2.1"), sharedClass(s, "firstPort: 20001, lastPort: 20000")
	pod := func(name string) *corev1.Pod {
		return schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-class="+class)))
	}
	awaitShortage := func(pod *corev1.Pod, words ...string) {
		s.AwaitListener(pod.Name+"-listener", v1alpha1.ReasonSharedPortUnavailable, words...)
		s.AwaitEvent("Pod/"+pod.Name, v1alpha1.ReasonSharedPortUnavailable, words...)
	}
	first := pod("first")
	awaitShortage(first, "backwards", "swap the two")
	editRange(s, class, 20000, 20001)
	start(s, first)
	second := pod("second")
	start(s, second)

	third := pod("third")
	awaitShortage(third, "from 20000 to 20001 is too full", "widen the range")
	kill(s, first)
	expireReservations(s, class)
	awaitRoutes(s, map[int32]string{20000: "third-listener 8080", 20001: "second-listener 8080 second@198.19.0.1:8080"})
	start(s, third)

	editRange(s, class, 20005, 20005)
	start(s, pod("fourth"))
	awaitRoutes(s, map[int32]string{
		20000: "third-listener 8080 third@198.19.0.1:8080", 20001: "second-listener 8080 second@198.19.0.1:8080", 20005: "fourth-listener 8080 fourth@198.19.0.1:8080",
	})
	assert.Equal(t, "http=20001", s.AwaitListener("second-listener", v1alpha1.ReasonReady).Status.PortSummary)
	s.NoEvent("Pod/second", "AddressChanged")
}

func TestSharedBalancerWithoutAnAddressOrItsName(t *testing.T) {
	s := parallel(t)
	class := s.Class("{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false, sharedLoadBalancer: {" + tenNumbers + "}}")
	balancer := class + "-shared-1"
	others := plainService(balancer, corev1.ServicePort{Name: "tcp-20000", Port: 20000})
	s.Create(others)
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonNameConflict, balancer)
	assert.Equal(t, others.Spec, testcluster.Get[corev1.Service](s, balancer).Spec)

	s.Delete(others)
	s.AwaitListener("web-listener", v1alpha1.ReasonWaitingForLoadBalancer, "kubectl describe service -n "+s.Name+" "+balancer)
	s.AwaitEvent("Pod/web", v1alpha1.ReasonWaitingForLoadBalancer, balancer, "if this lasts")
	s.SetBalancer(balancer, "203.0.113.1")
	assert.Equal(t, "203.0.113.1 (http=20000)", exposure.Describe(start(s, pod).IngressAddresses))
}

// A pod's IP is soon another pod's, in any namespace. So a user who could make a slice stand still would have a way in.
func TestSharedPortLeadsOnlyToTheListenersOwnPods(t *testing.T) {
	s, other := parallel(t), testcluster.New(t)
	node, class := addNode(s, "a", "192.0.2.1"), sharedClass(s, tenNumbers)
	spec := httpPort + ", objectOverrides: [{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, " +
		"metadata: {name: web, namespace: $NAMESPACE}, endpoints: [{addresses: [198.19.0.9]}]}]"
	s.Listener("web", "className: "+class+", "+spec)
	l := s.AwaitListener("web", v1alpha1.ReasonReady)
	s.AwaitEvent("Listener/web", v1alpha1.ReasonSettingIgnored, "matches no object")

	victim := testcluster.Server("victim", corev1.VolumeSource{})
	victim.Labels[v1alpha1.MountLabel(l.UID)] = "web"
	setRunning(other, schedule(other, node, victim), metav1.Now().Time, corev1.ConditionTrue)
	var pods []*corev1.Pod
	for _, name := range []string{"a", "b", "c", "d"} {
		pods = append(pods, schedule(s, node, testcluster.Server(name, testcluster.Inline("listener-name=web"))))
		start(s, pods[len(pods)-1])
	}
	leadsTo := func(names ...string) {
		t.Helper()
		awaitRoutes(s, map[int32]string{20000: strings.TrimSpace("web 8080 " + strings.Join(append(names, ""), "@198.19.0.1:8080 "))})
	}
	leadsTo("a", "b", "c", "d")

	finish(s, pods[0], corev1.PodFailed)
	leadsTo("b", "c", "d")
	s.Listener("web", "className: gone, "+spec)
	s.AwaitListener("web", v1alpha1.ReasonClassNotFound)
	kill(s, pods[1])
	leadsTo("c", "d")
	s.Kubectl("patch", "listener/web", "--type=merge", "--patch", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.Delete(l)
	kill(s, pods[2])
	leadsTo("d")
	s.Kubectl("patch", "listener/web", "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
	awaitRoutes(s, map[int32]string{})
	assert.Empty(t, routes(t, other))
}

func TestSharedPortsSurviveEditsByHand(t *testing.T) {
	s := parallel(t)
	class := sharedClass(s, tenNumbers)
	balancer := class + "-shared-1"
	s.Listener("other", "className: "+class+", "+httpPort)
	s.AwaitListener("other", v1alpha1.ReasonReady)
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class, "same-port=true")))
	assert.Equal(t, map[string]int32{"http": 20001}, start(s, pod).BindPorts)
	s.Kubectl("delete", "listener/other")
	awaitLogged(s, "Deleted Listener other SharedLoadBalancer: somebody else deleted it or its namespace; the API server's audit log tells who")
	awaitRoutes(s, map[int32]string{20001: "web-listener 8080 web@198.19.0.1:20001"})

	slice, ledger := balancer+"-"+string(pod.UID), sharedport.LedgerName(class)
	for _, edit := range [][]string{
		{"delete", "configmap", ledger},
		{"patch", "configmap", ledger, "--patch", `{"data": {"20001": "nonsense"}}`},
		{"delete", "endpointslice", slice},
		{"patch", "endpointslice", slice, "--type=merge", "--patch", `{"endpoints": [{"addresses": ["198.19.0.9"], "targetRef": {"name": "x"}}]}`},
		{"delete", "service", balancer},
		{"delete", "listener", "web-listener"},
	} {
		s.Kubectl(edit...)
		awaitRoutes(s, map[int32]string{20001: "web-listener 8080 web@198.19.0.1:20001"})
		assert.Contains(t, sharedport.OpeningsOf(testcluster.Get[corev1.Service](s, balancer)), sharedport.Opening{Number: 20001, Protocol: corev1.ProtocolTCP}, edit)
	}
	l := s.AwaitListener("web-listener", v1alpha1.ReasonReady)
	assert.EqualValues(t, 8080, l.Spec.Ports[0].Port, "the port of its own Service")
	testcluster.Await(s, slice, func(c *assert.CollectT, slice *discoveryv1.EndpointSlice) {
		assert.True(c, metav1.IsControlledBy(slice, pod))
	})
	s.NoEvent("Pod/web", "AddressChanged")

	s.Kubectl("patch", "service", balancer, "--patch", `{"spec": {"selector": {"app": "web"}}}`)
	s.AwaitListener("web-listener", v1alpha1.ReasonFieldOverridden, "remove spec.selector")
}

func TestListenerMovesToASharedBalancerAndAway(t *testing.T) {
	s := parallel(t)
	own, full := s.Class("{serviceType: LoadBalancer, loadBalancerAllocateNodePorts: false}"), sharedClass(s, "firstPort: 2, lastPort: 1")
	first, second := sharedClass(s, tenNumbers), sharedClass(s, "firstPort: 21000, lastPort: 21009")
	move := func(class, reason string) (*v1alpha1.Listener, corev1.ServiceType) {
		s.Listener("db", "className: "+class+", "+httpPort)
		return s.AwaitListener("db", reason), testcluster.Get[corev1.Service](s, "db").Spec.Type
	}
	move(own, v1alpha1.ReasonWaitingForLoadBalancer)
	s.SetBalancer("db", "203.0.113.1")
	awaitHosts(s, "db", "203.0.113.1")

	refused := s.Class("{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 22000, lastPort: 22009}, " +
		"serviceOverrides: {spec: {sessionAffinity: Sticky}}}")
	for class, reason := range map[string]string{full: v1alpha1.ReasonSharedPortUnavailable, refused: v1alpha1.ReasonWriteRefused} {
		l, serviceType := move(class, reason)
		assert.Equal(t, corev1.ServiceTypeLoadBalancer, serviceType, "the way in that works must stay")
		assert.Equal(t, []string{"203.0.113.1"}, hosts(l.Status.IngressAddresses))
	}
	_, serviceType := move(first, v1alpha1.ReasonReady)
	assert.Equal(t, corev1.ServiceTypeClusterIP, serviceType)
	awaitRoutes(s, map[int32]string{20000: "db 8080"})
	l, _ := move(refused, v1alpha1.ReasonWriteRefused)
	assert.Equal(t, "http=20000", l.Status.PortSummary)
	awaitRoutes(s, map[int32]string{20000: "db 8080", 22000: "db 8080"})
	move(second, v1alpha1.ReasonReady)
	awaitRoutes(s, map[int32]string{21000: "db 8080"})

	l, _ = move("cluster-internal", v1alpha1.ReasonReady)
	assert.Nil(t, l.Status.SharedLoadBalancer)
	awaitRoutes(s, map[int32]string{})
	testcluster.Await(s, "db", func(c *assert.CollectT, l *v1alpha1.Listener) {
		assert.NotContains(c, l.Annotations, v1alpha1.AnnotationSharedPorts)
	})
}

func TestSamePortCannotBeDroppedUnderAPodBehindASharedBalancer(t *testing.T) {
	s := parallel(t)
	spec := "className: " + sharedClass(s, tenNumbers) + ", " + httpPort
	s.Listener("db", spec+", samePort: true")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-name=db")))
	start(s, pod)
	s.Listener("db", spec)
	s.AwaitListener("db", v1alpha1.ReasonSamePortUnavailable, "running pods listen on 20000")
	awaitRoutes(s, map[int32]string{20000: "db 8080 web@198.19.0.1:20000"})
	kill(s, pod)
	s.AwaitListener("db", v1alpha1.ReasonReady)
	start(s, schedule(s, addNode(s, "b", "192.0.2.2"), testcluster.Server("next", testcluster.Inline("listener-name=db"))))
	awaitRoutes(s, map[int32]string{20000: "db 8080 next@198.19.0.1:8080"})
}

// A cloud's load balancer forwards to the node ports, so its connections would break if they changed.
func TestOpeningMorePortsChangesNoNodePort(t *testing.T) {
	s := parallel(t)
	class := s.Class("{serviceType: LoadBalancer, advertisedHost: '{namespace}.example.com', sharedLoadBalancer: {firstPort: 20000, lastPort: 20001}}")
	const sip = "ports: [{name: sip, port: 5060}, {name: sip, port: 5060, protocol: UDP}]"
	s.Listener("a", "className: "+class+", "+sip)
	assert.Equal(t, "sip=20000,sip-udp=20000", s.AwaitListener("a", v1alpha1.ReasonReady).Status.PortSummary)
	before := testcluster.Get[corev1.Service](s, class+"-shared-1").Spec.Ports
	require.Len(t, before, 4)

	editRange(s, class, 20000, 20002)
	s.Listener("b", "className: "+class+", ports: [{name: http, port: 80}, {name: rpc, port: 81}]")
	s.AwaitListener("b", v1alpha1.ReasonReady)
	assert.Subset(t, testcluster.Get[corev1.Service](s, class+"-shared-1").Spec.Ports, before[:2])
}

func TestRolloutRenumbersAPortBehindASharedBalancer(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("web", "listener-class="+sharedClass(s, tenNumbers)))
	old, next := testcluster.Server("a-old", testcluster.Claimed("web")), testcluster.Server("b-next", testcluster.Claimed("web"))
	next.Spec.Containers[0].Ports[0].ContainerPort = 9090
	start(s, schedule(s, node, old))
	assert.Equal(t, map[string]int32{"http": 20001}, start(s, schedule(s, node, next)).IngressAddresses[0].Ports)
	awaitRoutes(s, map[int32]string{
		20000: "web 8080 a-old@198.19.0.1:8080 b-next@198.19.0.1:9090", 20001: "web 9090 a-old@198.19.0.1:8080 b-next@198.19.0.1:9090",
	})
	kill(s, old)
	awaitRoutes(s, map[int32]string{20001: "web 9090 b-next@198.19.0.1:9090"})
	testcluster.Await(s, "web", func(c *assert.CollectT, l *v1alpha1.Listener) { assert.Equal(c, "http=20001", l.Status.PortSummary) })
}

func TestQuotaThatRefusesASharedPort(t *testing.T) {
	s := parallel(t)
	class := sharedClass(s, tenNumbers)
	limitTo(s, corev1.ResourceConfigMaps, "0")
	limitTo(s, corev1.ResourceServicesLoadBalancers, "0")
	s.Eventually(func(c *assert.CollectT) { // The API server reads quotas from a cache, and the later one comes last.
		_, err := s.TryKubectl("create", "service", "loadbalancer", "probe", "--tcp=80", "--dry-run=server")
		assert.ErrorContains(c, err, "exceeded quota")
	})
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonWriteRefused, "ConfigMap", "raise that ResourceQuota")
	s.Kubectl("delete", "resourcequota", "configmaps")
	s.AwaitPodListeners(pod, v1alpha1.ReasonWriteRefused, class+"-shared-1", "services.loadbalancers")
	s.Kubectl("delete", "resourcequota", "services.loadbalancers")
	start(s, pod)
}

func TestQuotaOnNodePortsLimitsASharedBalancerToItsLastPort(t *testing.T) {
	s := parallel(t)
	limitTo(s, corev1.ResourceServicesNodePorts, "1")
	s.Eventually(func(c *assert.CollectT) {
		_, err := s.TryKubectl("create", "service", "nodeport", "probe", "--tcp=80,81", "--dry-run=server")
		assert.ErrorContains(c, err, "exceeded quota")
	})
	spec := "className: " + s.Class("{serviceType: LoadBalancer, advertisedHost: '{namespace}.example.com', sharedLoadBalancer: {"+tenNumbers+"}}") + ", " + httpPort
	s.Listener("a", spec)
	s.AwaitListener("a", v1alpha1.ReasonReady)
	s.Listener("b", spec)
	s.AwaitListener("b", v1alpha1.ReasonWriteRefused, "services.nodeports")
	s.Kubectl("annotate", "listener/a", "example.com/look=again")
	s.AwaitEvent("Listener/a", v1alpha1.ReasonWriteRefused)
	s.AwaitListener("a", v1alpha1.ReasonReady)
}

func TestNumberThatAListenerGivesUpGoesToOneThatWaitsAfterTenMinutes(t *testing.T) {
	s := parallel(t)
	name := sharedClass(s, "firstPort: 20000, lastPort: 20001")
	class := "className: " + name + ", "
	s.Listener("a", class+"ports: [{name: http, port: 8080}, {name: rpc, port: 8081}]")
	s.AwaitListener("a", v1alpha1.ReasonReady)
	s.Listener("b", class+httpPort)
	s.AwaitListener("b", v1alpha1.ReasonSharedPortUnavailable)
	s.Listener("a", class+httpPort)
	awaitRoutes(s, map[int32]string{20000: "a 8080"})
	s.Listener("b", class+"publishNotReadyAddresses: false, "+httpPort)
	s.AwaitListener("b", v1alpha1.ReasonSharedPortUnavailable, "ten minutes")
	expireReservations(s, name)
	assert.Equal(t, "http=20001", s.AwaitListener("b", v1alpha1.ReasonReady).Status.PortSummary)
}

// limitTo creates a ResourceQuota, and gives it the status that kube-controller-manager would.
func limitTo(s *testcluster.Space, resource corev1.ResourceName, limit string) {
	hard, used := corev1.ResourceList{resource: apiresource.MustParse(limit)}, corev1.ResourceList{resource: apiresource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: strings.ReplaceAll(string(resource), "/", ".")}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	s.Create(quota)
	testcluster.EditStatus(s, quota.Name, func(q *corev1.ResourceQuota) { q.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: used} })
}

func TestSomebodyElsesConfigMapInPlaceOfALedger(t *testing.T) {
	s := parallel(t)
	class := sharedClass(s, tenNumbers)
	others := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: sharedport.LedgerName(class)}, Data: map[string]string{"theirs": "x"}}
	s.Create(others)
	s.Listener("db", "className: "+class+", "+httpPort)
	s.AwaitListener("db", v1alpha1.ReasonNameConflict, others.Name, "left alone")
	assert.Equal(t, others.Data, testcluster.Get[corev1.ConfigMap](s, others.Name).Data)
	s.Delete(others)
	s.AwaitListener("db", v1alpha1.ReasonReady)
}

func TestPodHasOneSliceForAllItsListenersOnABalancer(t *testing.T) {
	s := parallel(t)
	class := sharedClass(s, tenNumbers)
	s.Listener("all", "className: "+class+", "+httpPort)
	s.AwaitListener("all", v1alpha1.ReasonReady)
	pod := testcluster.Server("web", testcluster.Inline("listener-class="+class))
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "all", VolumeSource: testcluster.Inline("listener-name=all")})
	start(s, schedule(s, addNode(s, "a", "192.0.2.1"), pod))
	awaitRoutes(s, map[int32]string{20000: "all 8080 web@198.19.0.1:8080", 20001: "web-listener 8080 web@198.19.0.1:8080"})
	assert.Equal(t, "endpointslice.discovery.k8s.io/"+class+"-shared-1-"+string(pod.UID)+"\n", s.Kubectl("get", "endpointslices", "-o", "name"))
}
