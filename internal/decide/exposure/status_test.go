package exposure

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestStatusOfTheContract(t *testing.T) {
	e := expose(t, nodePortClass, web(t, httpPort))
	observed := Observed{Service: liveService(t, "NodePort"), Nodes: []*corev1.Node{node("a", "192.0.2.1")}}
	require.Nil(t, observe(e, observed))
	fixture.AssertFields(t, `serviceName: web, type: NodePort, nodePorts: {http: 31080}, portSummary: http=31080,
		ingressAddresses: [{address: 192.0.2.1, addressType: IP, ports: {http: 31080}}],
		conditions: [{type: Ready, status: "True", reason: Ready, message: the addresses are published,
			observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]`, e.listener.Status)

	later, _ := e.Status(observed, nil, metav1.NewTime(fixture.Now.Add(time.Hour)))
	assert.Equal(t, e.listener.Status, later, "no heartbeats: HDFS and Kafka watch Listeners")
}

func TestAddresses(t *testing.T) {
	nodes := func(nodes ...*corev1.Node) Observed {
		return Observed{Service: liveService(t, "NodePort"), Nodes: nodes}
	}
	a, b := node("a.lan", "192.0.2.9"), node("b", "192.0.2.1")
	for _, row := range []struct {
		name, class   string
		observed      Observed
		want, problem string
	}{
		{"ClusterIP", clusterIPClass, Observed{Service: liveService(t, "ClusterIP")}, "web.db.svc.cluster.local (http=80)", ""},
		{"ClusterIP by IP", clusterIPClass + "preferredAddressType: IP", Observed{Service: liveService(t, "ClusterIP")}, "10.96.0.1 (http=80)", ""},

		{"LoadBalancer", balancerClass, Observed{Service: balancer(t, "192.0.2.2", "192.0.2.1", "192.0.2.2")}, "192.0.2.2, 192.0.2.1 (http=80)", ""},
		{"pending", balancerClass, Observed{Service: balancer(t)}, "none", "WaitingForLoadBalancer: set advertisedHost"},
		{"of the wrong family", balancerClass, Observed{Service: balancer(t, "2001:db8::1")}, "none", "InvalidAddress: does not serve"},
		{"advertisedHost does not wait", balancerClass + "advertisedHost: '{listener}.example'", Observed{Service: balancer(t)}, "web.example (http=80)", ""},
		{"advertisedPorts", balancerClass + "advertisedPorts: {HTTP: 443, other: 1}", Observed{Service: balancer(t, "192.0.2.1")}, "192.0.2.1 (http=443)", ""},

		{"NodePort, by node name", nodePortClass, nodes(b, a, b), "192.0.2.9, 192.0.2.1 (http=31080)", ""},
		{"no pod", nodePortClass, nodes(), "none", "WaitingForPods: no running pod"},
		{"one bad node", nodePortClass, nodes(node("a", "$(x)"), b), "192.0.2.1 (http=31080)", `InvalidAddress: Node "a"`},
		{"one name for all nodes", nodePortClass + "advertisedHost: nodes.example", nodes(), "nodes.example (http=31080)", ""},
		{"a name for each node", nodePortClass + "advertisedHost: '{node}.example'", nodes(b, a), "a-lan.example, b.example (http=31080)", ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			e := expose(t, row.class, web(t, httpPort))
			fixture.AssertProblem(t, row.problem, observe(e, row.observed))
			status := e.listener.Status
			assert.Equal(t, row.want, Describe(status.IngressAddresses))
			assert.Equal(t, row.problem == "", status.Conditions[0].Status == metav1.ConditionTrue)
			assert.Equal(t, e.Way().Kind == KindNodePort, status.NodePorts != nil)
		})
	}
}

func TestReorderingByALoadBalancerKeepsTheDefault(t *testing.T) {
	e := expose(t, balancerClass, web(t, httpPort))
	observe(e, Observed{Service: balancer(t, "192.0.2.2", "192.0.2.3")})
	observe(e, Observed{Service: balancer(t, "192.0.2.1", "192.0.2.3", "192.0.2.2")})
	assert.Equal(t, "192.0.2.2, 192.0.2.3, 192.0.2.1 (http=80)", Describe(e.listener.Status.IngressAddresses))
}

// ZooKeeper's operator blanks its discovery ConfigMap when the list is absent.
func TestNoAddressesIsAnEmptyList(t *testing.T) {
	e := expose(t, balancerClass, web(t, httpPort))
	pending, _ := e.Status(Observed{Service: balancer(t)}, nil, fixture.Now)
	stalled := StalledStatus(e.listener, ClassMissing(""), fixture.Now)
	pending.Conditions, stalled.Conditions = nil, nil
	pending.Problem, stalled.Problem = nil, nil
	fixture.AssertFields(t, "ingressAddresses: [], serviceName: web, type: LoadBalancer", pending)
	fixture.AssertFields(t, "ingressAddresses: []", stalled)
}

func TestAProblemKeepsTheLastGoodAddresses(t *testing.T) {
	e := expose(t, balancerClass, web(t, httpPort))
	observed, trouble := Observed{Service: balancer(t, "192.0.2.1")}, explain.Broken("InvalidOverrides", explain.Listener("web"), "does not parse")
	observe(e, observed)
	for _, class := range []string{balancerClass, nodePortClass} {
		status, problem := expose(t, class, e.listener).Status(observed, trouble, fixture.Now)
		assert.Equal(t, trouble, problem)
		assert.Equal(t, "InvalidOverrides", status.Conditions[0].Reason)
		assert.Equal(t, "192.0.2.1 (http=80)", Describe(status.IngressAddresses), class)
	}
}

func TestAddressLimit(t *testing.T) {
	var ips []string
	for i := range 1001 {
		ips = append(ips, fmt.Sprintf("10.0.%d.%d", i/256, i%256))
	}
	e := expose(t, balancerClass, web(t, httpPort))
	fixture.AssertProblem(t, "", observe(e, Observed{Service: balancer(t, ips[:1000]...)}))
	fixture.AssertProblem(t, "InvalidAddress: 1001 addresses, and only the first 1000", observe(e, Observed{Service: balancer(t, ips...)}))
	assert.Len(t, e.listener.Status.IngressAddresses, 1000)
}

func TestServes(t *testing.T) {
	const (
		labelled = "metadata: {labels: {mount: web, role: a}},"
		ready    = `podIP: 10.0.0.1, conditions: [{type: Ready, status: "True"}]`
	)
	for pod, want := range map[string]struct{ strictly, ifNotReadyCounts bool }{
		labelled + "status: {" + ready + "}":                        {true, true},
		labelled + "status: {podIP: 10.0.0.1}":                      {false, true},
		labelled + "status: {}":                                     {false, false},
		labelled + "status: {phase: Failed, podIP: 10.0.0.1}":       {false, false},
		"metadata: {labels: {mount: web}}, status: {" + ready + "}": {false, false},
	} {
		service := fixture.Parse[corev1.Service](t, "spec: {selector: {mount: web, role: a}}")
		assert.Equal(t, want.strictly, Serves(service, fixture.Parse[corev1.Pod](t, pod)), pod)
		service.Spec.PublishNotReadyAddresses = true
		assert.Equal(t, want.ifNotReadyCounts, Serves(service, fixture.Parse[corev1.Pod](t, pod)), pod)
	}
}
