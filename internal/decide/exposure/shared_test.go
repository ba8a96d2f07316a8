package exposure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const (
	sharedClass = balancerClass + "sharedLoadBalancer: {firstPort: 100, lastPort: 103, portsPerBalancer: 3},"
	threePorts  = "ports: [{name: http, port: 80}, {name: sip, port: 5060}, {name: sip-udp, port: 5060, protocol: UDP}],"
)

func TestClassShapesTheSharedServiceAndTheListenerItsOwn(t *testing.T) {
	e := expose(t, sharedClass+`loadBalancerClass: x, serviceAnnotations: {a: b}, serviceAnnotationTemplates: {host: "{namespace}.example.com"},
		serviceOverrides: {spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}`,
		web(t, httpPort+"objectOverrides: [{apiVersion: v1, kind: Service, metadata: {name: web, namespace: db, annotations: {own: x}}}]"))
	shared, problem := e.Balancer("public-shared-1", []sharedport.Opening{{Number: 100, Protocol: corev1.ProtocolUDP}}, nil)
	require.Nil(t, problem)
	fixture.AssertFields(t, `apiVersion: v1, kind: Service,
		metadata: {name: public-shared-1, namespace: db, annotations: {a: b, host: db.example.com},
			labels: {app.kubernetes.io/managed-by: listeners.stackable.tech_listener, listeners.stackable.tech/shared-by-class: public}},
		spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: true, loadBalancerClass: x, loadBalancerSourceRanges: [192.0.2.0/24],
			ports: [{name: udp-100, port: 100, protocol: UDP}]}`, shared)

	own, problem := e.Service(nil, Promises{})
	require.Nil(t, problem)
	assert.Equal(t, map[string]string{"own": "x"}, own.Metadata.Annotations)
	fixture.AssertFields(t, "type: ClusterIP, selector: {"+mount+": web}, ports: [{name: http, port: 80, protocol: TCP}], publishNotReadyAddresses: false", own.Spec)
}

func TestSharedClassRefusesWhatWouldMisleadTraffic(t *testing.T) {
	for class, want := range map[string]string{
		"serviceOverrides: {spec: {selector: {app: web}}}":          "InvalidOverrides: every port would lead to the selected pods",
		"serviceOverrides: {spec: {ports: [{port: 80}]}}":           "InvalidOverrides: whose ports come from the range",
		"serviceOverrides: {spec: {type: NodePort}}":                "InvalidOverrides: may not change spec.type",
		"serviceOverrides: {spec: {externalTrafficPolicy: Local}}":  "InvalidOverrides: not for each port",
		`serviceAnnotationTemplates: {host: "{ Pod }.example.com"}`: "InvalidTemplate: { Pod } has no value on a load balancer that many Listeners share",
	} {
		_, problem := tryExpose(t, sharedClass+class, web(t, httpPort))
		fixture.AssertProblem(t, want, problem)
	}
}

func TestShortageOfSharedPortsIsExplained(t *testing.T) {
	held := func(listener string, numbers ...int32) (assigned []sharedport.Assignment) {
		for _, number := range numbers {
			need := sharedport.Need{Name: "http", Port: 80, Protocols: []corev1.Protocol{corev1.ProtocolTCP}}
			assigned = append(assigned, sharedport.Assignment{Need: need, Listener: listener, Balancer: "public-shared-1", Number: number})
		}
		return assigned
	}
	for _, row := range []struct {
		class, ports string
		assigned     []sharedport.Assignment
		want         string
	}{
		{balancerClass + "sharedLoadBalancer: {firstPort: 9, lastPort: 1, portsPerBalancer: 3}", httpPort, nil, "firstPort 9 is above lastPort 1; swap the two"},
		{sharedClass, threePorts, held("other", 100, 101, 102), `from 100 to 103 is too full in namespace "db" for the 2 numbers`},
		{balancerClass + "sharedLoadBalancer: {firstPort: 1, lastPort: 9, portsPerBalancer: 2}", threePorts, nil, "has 3 ports, which must all be on one load balancer"},
		{sharedClass, threePorts, append(held("web", 100), held("other", 101)...), `its load balancer "public-shared-1" has no room`},
		{sharedClass + `advertisedHost: "{namespace}.example.com"`, httpPort, held("other", 100, 101, 102), "advertisedHost can lead to only one"},
		{sharedClass + `advertisedHost: "{listener}.example.com"`, httpPort, held("other", 100, 101, 102), ""},
	} {
		e := expose(t, row.class, web(t, row.ports))
		pool := e.Pool()
		pool.Assigned = row.assigned
		_, problem := e.Assign(pool)
		if row.want != "" {
			row.want = "SharedPortUnavailable: " + row.want
		}
		fixture.AssertProblem(t, row.want, problem)
	}
}

func TestPodGetsNoEntryUntilAllItsSharedPortsAreOpen(t *testing.T) {
	e := expose(t, sharedClass+"advertisedHost: db.example.com", web(t, threePorts))
	assignments, problem := e.Assign(e.Pool())
	require.Nil(t, problem)
	e.UseAssignments(assignments)
	own := liveService(t, corev1.ServiceTypeClusterIP, "name: http, port: 80, targetPort: 80", "name: sip, port: 5060, targetPort: 5060")
	entry := func(balancer *corev1.Service) *v1alpha1.PodListener {
		observe(e, Observed{Service: own, Balancer: balancer})
		entry, _ := e.Entry(own, Placement{Node: node("a", "192.0.2.1")})
		return entry
	}
	assert.Nil(t, entry(nil))
	shared := liveService(t, corev1.ServiceTypeLoadBalancer, "name: tcp-100, port: 100", "name: tcp-101, port: 101")
	assert.Nil(t, entry(shared))
	shared.Spec.Ports = append(shared.Spec.Ports, corev1.ServicePort{Name: "udp-101", Port: 101, Protocol: corev1.ProtocolUDP})
	assert.Equal(t, "db.example.com (http=100,sip=101,sip-udp=101)", Describe(entry(shared).IngressAddresses))
}
