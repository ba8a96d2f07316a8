package exposure

import (
	"cmp"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const forwardingClass = balancerClass + "serviceOverrides: {spec: {allocateLoadBalancerNodePorts: true}},"

func TestOwnRangesOnlyNarrow(t *testing.T) {
	const fixedPort = "ports: [{name: http, port: 80, nodePort: 31000}],"
	for _, row := range []struct{ class, overrides, own, want string }{
		{balancerClass, "", "'192.0.2.7/24, 198.51.100.1,'", "192.0.2.0/24 198.51.100.1/32"},
		{balancerClass + "allowOverrides: None,", "", "192.0.2.0/24", "192.0.2.0/24"},
		{balancerClass, "ipFamilyPolicy: RequireDualStack", "192.0.2.0/24", "192.0.2.0/24 ::/128"},
		{rangedClass, "", "10.1.0.0/16, 192.0.2.0/24", "10.1.0.0/16"},
		{rangedClass, "", "0.0.0.0/0", "10.0.0.0/8"},
		{rangedClass, "loadBalancerSourceRanges: [10.1.0.0/16]", "10.0.0.0/9", "10.1.0.0/16"},
		{balancerClass + "serviceAnnotations: {" + rangesAnnotation + ": 10.0.0.0/8},", "", "0.0.0.0/0", "10.0.0.0/8"},
		{balancerClass + "allowOverrides: Any,", "loadBalancerSourceRanges: [0.0.0.0/0], allocateLoadBalancerNodePorts: true", "10.0.0.0/8", "10.0.0.0/8"},
		{forwardingClass, "", "10.0.0.0/8", "10.0.0.0/8"},
	} {
		spec := fixedPort + "sourceRanges: [" + row.own + "],"
		if row.overrides != "" {
			spec += overriding("", "spec: {"+row.overrides+"}")
		}
		m, problem := newService(t, row.class, web(t, spec))
		require.Nil(t, problem, row)
		assert.Equal(t, row.want, strings.Join(m.Spec.LoadBalancerSourceRanges, " "), row)
		assert.Equal(t, row.class == forwardingClass, *m.Spec.AllocateLoadBalancerNodePorts, row)
		assert.Equal(t, row.class == forwardingClass, m.Spec.Ports[0].NodePort != nil, row)
	}
}

func TestOwnRangesThatCannotHoldExposeNothing(t *testing.T) {
	for _, row := range []struct{ class, own, want string }{
		{balancerClass, "10.0.0.0/8, office", `the source range "office" is not a network`},
		{balancerClass, "''", "only empty items"},
		{rangedClass, "192.0.2.0/24", "no client in common"},
		{clusterIPClass, "10.0.0.0/8", "(ClusterIP) cannot enforce"},
		{nodePortClass, "10.0.0.0/8", "(NodePort) cannot enforce"},
		{hostPortClass, "10.0.0.0/8", "(HostPort) cannot enforce"},
		{routeClass, "10.0.0.0/8", "(Route) cannot enforce"},
		{sharedClass, "10.0.0.0/8", "(SharedLoadBalancer) cannot enforce"},
		{balancerClass + "serviceOverrides: {spec: {externalIPs: [192.0.2.1]}}", "10.0.0.0/8", "externalIPs"},
		{balancerClass + "serviceOverrides: {spec: {type: NodePort}}", "10.0.0.0/8", "another type"},
	} {
		l := web(t, httpPort+"sourceRanges: ["+row.own+"]")
		_, problem := tryExpose(t, row.class, l)
		fixture.AssertProblem(t, "InvalidSourceRanges: "+row.want, problem)
		class := fixture.Parse[v1alpha1.ListenerClass](t, "spec: {"+row.class+"}")
		assert.Equal(t, problem, LimitsOf(l, class, settings).Judge(liveService(t, corev1.ServiceTypeClusterIP)), "an existing Service is closed")
	}
}

func TestLoadBalancerThatMayNeedNodePortsIsWarnedOf(t *testing.T) {
	for _, row := range []struct{ class, ingress, want string }{
		{balancerClass, "hostname: lb.example.com", "SettingIgnored: allocateLoadBalancerNodePorts: true"},
		{balancerClass, "ip: 192.0.2.1, ipMode: Proxy", "SettingIgnored: no node ports"},
		{balancerClass, "ip: 192.0.2.1, ipMode: VIP", ""},
		{forwardingClass, "hostname: lb.example.com", ""},
		{noNodePorts, "hostname: lb.example.com", ""},
	} {
		service := fixture.Parse[corev1.Service](t, "status: {loadBalancer: {ingress: [{"+row.ingress+"}]}}")
		fixture.AssertProblem(t, row.want, cmp.Or(expose(t, row.class, web(t, httpPort+"sourceRanges: [10.0.0.0/8]")).OwnRangesWarnings(service)...))
	}
}

// Whatever is typed, a Listener's own ranges admit nobody whom the class keeps out, or there is no Service.
func FuzzOwnRanges(f *testing.F) {
	for _, seed := range []string{"10.1.0.0/16, 192.0.2.7,", "0.0.0.0/0 ::/0", "::ffff:10.0.0.0/104", "::ffff:10.0.0.1", "fe80::1%eth0", "10.0.0.0/33", "0.0.0.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		l := web(t, httpPort)
		l.Spec.SourceRanges = []string{typed}
		m, problem := newService(t, rangedClass, l)
		if problem != nil {
			fixture.AssertProblem(t, "InvalidSourceRanges: ", problem)
			return
		}
		require.NotEmpty(t, m.Spec.LoadBalancerSourceRanges)
		for _, text := range m.Spec.LoadBalancerSourceRanges {
			network := netip.MustParsePrefix(text)
			assert.True(t, network.Addr().IsUnspecified() && network.IsSingleIP() || network.Bits() >= 8 && netip.MustParsePrefix("10.0.0.0/8").Contains(network.Addr()), text)
		}
	})
}
