package exposure

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

const (
	rangedClass   = balancerClass + "serviceOverrides: {spec: {loadBalancerSourceRanges: [10.0.0.0/8]}},"
	internalClass = balancerClass + "serviceAnnotations: {example.com/internal: 'true', team: a},"
	noNodePorts   = balancerClass + "loadBalancerAllocateNodePorts: false,"

	rangesAnnotation = corev1.AnnotationLoadBalancerSourceRangesKey
)

func TestOverridesMayOnlyNarrow(t *testing.T) {
	for _, row := range []struct{ class, metadata, spec, want string }{
		{clusterIPClass, "", "type: LoadBalancer", "change spec.type from ClusterIP to LoadBalancer"},
		{nodePortClass, "", "type: LoadBalancer", "change spec.type"},
		{sharedClass, "", "type: LoadBalancer", "change spec.type from ClusterIP"},
		{clusterIPClass, "", "externalIPs: [192.0.2.1]", "add spec.externalIPs"},
		{rangedClass, "", "loadBalancerSourceRanges: [10.1.0.0/16, 0.0.0.0/0]", "admit 0.0.0.0/0"},
		{rangedClass, "", "loadBalancerSourceRanges: ['::/0']", "admit ::/0"},
		{rangedClass, "annotations: {" + rangesAnnotation + ": 0.0.0.0/0}", "", "admit 0.0.0.0/0"},
		{balancerClass + "serviceAnnotations: {" + rangesAnnotation + ": 10.0.0.0/8},", "", "loadBalancerSourceRanges: [8.0.0.0/6]", "admit 8.0.0.0/6"},
		{noNodePorts, "", "allocateLoadBalancerNodePorts: true", "turn on node ports"},
		{noNodePorts, "", "ports: [{port: 80, nodePort: 31000}]", "turn on node ports"},
		{balancerClass, "", "loadBalancerClass: other", "change spec.loadBalancerClass"},
		{internalClass, "annotations: {example.com/internal: 'false'}", "", "change the annotation example.com/internal"},

		{rangedClass, "", "loadBalancerSourceRanges: [10.1.0.0/16, 10.2.3.4], type: LoadBalancer", ""},
		{balancerClass, "", "loadBalancerSourceRanges: [0.0.0.0/0], allocateLoadBalancerNodePorts: false", ""},
		{internalClass, "annotations: {example.com/internal: 'true', other: x}", "", ""},
		{clusterIPClass + "serviceAnnotations: {team: a},", "annotations: {team: b}", "", ""},
	} {
		l := web(t, httpPort+overriding(row.metadata, "spec: {"+row.spec+"}"))
		_, problem := newService(t, row.class, l)
		if row.want != "" {
			row.want = "InvalidOverrides: objectOverrides may not " + row.want
		}
		fixture.AssertProblem(t, row.want, problem)
		_, problem = newService(t, row.class+"allowOverrides: Any", l)
		assert.Nil(t, problem, row.spec)
	}
}

func TestSourceRangesAsPeopleTypeThem(t *testing.T) {
	for spec, want := range map[string]string{
		"loadBalancerSourceRanges: [' 192.0.2.7/24, 198.51.100.1,']":                    "192.0.2.0/24 198.51.100.1/32",
		"loadBalancerSourceRanges: [192.0.2.0/24], ipFamilyPolicy: PreferDualStack":     "192.0.2.0/24 ::/128",
		"loadBalancerSourceRanges: ['2001:DB8::/32'], ipFamilyPolicy: RequireDualStack": "2001:db8::/32 0.0.0.0/32",
		"loadBalancerSourceRanges: [192.0.2.0/24], ipFamilies: [IPv6]":                  "192.0.2.0/24 ::/128",
		"loadBalancerSourceRanges: [192.0.2.0/244]":                                     `the source range "192.0.2.0/244" is not a network; write each as`,
		"loadBalancerSourceRanges: ['']":                                                "has only empty items",
	} {
		m, problem := newService(t, balancerClass+"serviceOverrides: {spec: {"+spec+"}}", web(t, httpPort))
		if problem != nil {
			fixture.AssertProblem(t, "InvalidOverrides: "+want, problem)
		} else {
			assert.Equal(t, want, strings.Join(m.Spec.LoadBalancerSourceRanges, " "))
		}
	}
}

func TestSharedClassRefusesOverridesThatWereToKeepClientsOut(t *testing.T) {
	for _, row := range []struct{ was, metadata, spec, want string }{
		{"", "", "loadBalancerSourceRanges: [192.0.2.0/24]", "spec.loadBalancerSourceRanges"},
		{"", "", "loadBalancerClass: private", "spec.loadBalancerClass"},
		{"", "annotations: {networking.gke.io/load-balancer-type: Internal}", "", "the annotation networking.gke.io/load-balancer-type"},
		{"LoadBalancer", "annotations: {example.com/unknown: x}", "", "the annotation example.com/unknown"},
	} {
		for _, policy := range []string{"Narrowing", "Any", "None"} {
			l := web(t, httpPort+overriding(row.metadata, "spec: {"+row.spec+"}"))
			l.Status.Type = row.was
			_, problem := tryExpose(t, sharedClass+"allowOverrides: "+policy, l)
			fixture.AssertProblem(t, "InvalidOverrides: objectOverrides sets "+row.want+", which cannot reach", problem)
		}
	}
}

// Each Listener has a bad port, so that its Service cannot be written.
func TestLiveServiceIsTightenedOrClosed(t *testing.T) {
	const (
		open     = "spec: {type: LoadBalancer, ipFamilies: [IPv4], ports: [{port: 80, nodePort: 31080}]"
		nodePort = "spec: {type: NodePort, ports: [{port: 80, nodePort: 31080}]"
		ranged   = open + ", loadBalancerSourceRanges: [10.0.0.0/8]"
		shared   = "metadata: {name: public-shared-1, labels: {" + v1alpha1.LabelSharedByClass + ": public}}, "
	)
	for name, row := range map[string]struct{ class, overrides, live, tightened, closed string }{
		"nothing is asked for":       {class: balancerClass, live: ranged},
		"new ranges":                 {class: rangedClass, live: open, tightened: ranged},
		"an appended range":          {class: rangedClass, live: open + ", loadBalancerSourceRanges: [10.0.0.0/8, 0.0.0.0/0]", tightened: ranged},
		"a second family":            {class: rangedClass, live: "spec: {type: LoadBalancer, ipFamilies: [IPv4, IPv6]", tightened: "spec: {type: LoadBalancer, ipFamilies: [IPv4, IPv6], loadBalancerSourceRanges: [10.0.0.0/8, '::/128']"},
		"ranges beside a typo":       {class: balancerClass + "serviceOverrides: {spec: {sesion: x, loadBalancerSourceRanges: [10.0.0.0/8, oops]}}", live: open, tightened: ranged},
		"a typo that is no range":    {class: balancerClass + "serviceOverrides: {spec: {sesionAffinity: None}}", live: open},
		"a mistyped range":           {class: balancerClass + "serviceOverrides: {spec: {loadBalancerSourceRanges: [10.0.0.0/88]}}", live: open, closed: "outside the source ranges"},
		"a mistyped field":           {class: balancerClass + "serviceOverrides: {spec: {loadBalancerSourceRange: [10.0.0.0/8]}}", live: open, closed: "outside the source ranges"},
		"a misplaced field":          {class: balancerClass, overrides: overriding("", "loadBalancerSourceRanges: [10.0.0.0/8]"), live: open, closed: "outside the source ranges"},
		"a widening override":        {class: rangedClass, overrides: overriding("", "spec: {loadBalancerSourceRanges: [0.0.0.0/0]}"), live: open, tightened: ranged},
		"a disjoint override":        {class: rangedClass, overrides: overriding("", "spec: {loadBalancerSourceRanges: [11.0.0.0/8]}"), live: open, closed: "outside the source ranges"},
		"a narrowing that is off":    {class: balancerClass + "allowOverrides: None", overrides: overriding("", "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}"), live: open, closed: "outside the source ranges"},
		"node ports":                 {class: noNodePorts, live: open, tightened: "spec: {type: LoadBalancer, ipFamilies: [IPv4], allocateLoadBalancerNodePorts: false, ports: [{port: 80}]"},
		"externalIPs":                {class: balancerClass, overrides: overriding("", "spec: {externalIPs: [192.0.2.1]}"), live: open + ", externalIPs: [192.0.2.1, 192.0.2.2]", tightened: open + ", externalIPs: [192.0.2.2]"},
		"externalIPs beside ranges":  {class: rangedClass, live: ranged + ", externalIPs: [192.0.2.1]", tightened: ranged},
		"a class for the inside":     {class: clusterIPClass, live: ranged, tightened: strings.Replace(open, "LoadBalancer", "ClusterIP", 1)},
		"an overridden type":         {class: clusterIPClass, overrides: overriding("", "spec: {type: LoadBalancer}"), live: open, closed: "is of type LoadBalancer"},
		"the same, when shared":      {class: sharedClass, overrides: overriding("", "spec: {type: LoadBalancer}"), live: open, closed: "is of type LoadBalancer"},
		"the same, when allowed":     {class: clusterIPClass + "allowOverrides: Any", overrides: overriding("", "spec: {type: LoadBalancer}"), live: open},
		"a class of node ports":      {class: nodePortClass, live: open, closed: "is of type LoadBalancer"},
		"a class of load balancers":  {class: balancerClass, live: nodePort},
		"the same, with ranges":      {class: rangedClass, live: nodePort, closed: "source ranges cannot restrict"},
		"the same, with no ports":    {class: noNodePorts, live: nodePort, closed: "is of type NodePort"},
		"another implementation":     {class: balancerClass + "loadBalancerClass: private", live: open, closed: "another loadBalancerClass"},
		"one that a webhook chose":   {class: balancerClass, live: open + ", loadBalancerClass: nlb"},
		"one that an override chose": {class: balancerClass, overrides: overriding("", "spec: {loadBalancerClass: nlb}"), live: open + ", loadBalancerClass: nlb", closed: "another loadBalancerClass"},
		"an internal-only class":     {class: internalClass, live: open, tightened: "metadata: {annotations: {example.com/internal: 'true'}}, " + open},
		"a replaced annotation": {class: internalClass, overrides: overriding("annotations: {example.com/internal: 'no'}", ""),
			live: "metadata: {annotations: {example.com/internal: 'no'}}, " + open, closed: "annotation example.com/internal"},
		"one that is yet to be replaced": {class: internalClass, overrides: overriding("annotations: {example.com/internal: 'no'}", ""),
			live: "metadata: {annotations: {example.com/internal: 'true'}}, " + open},
		"an annotation without quotes": {class: balancerClass, overrides: overriding("annotations: {example.com/internal: true}", ""),
			live: open, tightened: "metadata: {annotations: {example.com/internal: 'true'}}, " + open},
		"a narrowing that is garbled": {class: rangedClass, overrides: overriding("spec: {loadBalancerSourceRanges: [10.1.0.0/16]}", ""),
			live: open + ", loadBalancerSourceRanges: [10.1.0.0/16]"},
		"an annotation that is garbled": {class: internalClass + "allowOverrides: Any", overrides: overriding("annotation: {example.com/internal: 'no'}", ""),
			live: "metadata: {annotations: {example.com/internal: 'no'}}, " + open, closed: "annotation example.com/internal"},
		"a type that is garbled": {class: clusterIPClass + "allowOverrides: Any", overrides: overriding("", "type: LoadBalancer"), live: open, closed: "is of type LoadBalancer"},
		"a harmless annotation":  {class: sharedClass + "allowOverrides: None", overrides: overriding("annotations: {prometheus.io/scheme: https, team: orange}", ""), live: shared + open},
		"a pool that is not its own": {class: sharedClass + "serviceAnnotations: {metallb.io/address-pool: office}", overrides: overriding("", "spec: {type: LoadBalancer}"),
			live: open, closed: "is of type LoadBalancer"},
		"a narrowing by annotation": {class: rangedClass, overrides: overriding("annotations: {"+rangesAnnotation+": 10.1.0.0/16}", ""), live: ranged,
			tightened: "metadata: {annotations: {" + rangesAnnotation + ": 10.1.0.0/16}}, " + open + ", loadBalancerSourceRanges: [10.1.0.0/16]"},
		"a shared load balancer": {class: sharedClass + "serviceOverrides: {spec: {loadBalancerSourceRanges: [10.0.0.0/8]}}", live: shared + open, tightened: shared + ranged},
		"one Listener's ranges":  {class: sharedClass, overrides: overriding("", "spec: {loadBalancerSourceRanges: [10.0.0.0/8]}"), live: shared + open, closed: "outside the source ranges"},
		"one that is to be left": {class: rangedClass, live: shared + open, closed: "outside the source ranges"},
	} {
		limits := LimitsOf(web(t, "ports: [{name: a_b, port: 80}],"+row.overrides), fixture.Parse[v1alpha1.ListenerClass](t, "spec: {"+row.class+"}"), settings)
		service := fixture.Parse[corev1.Service](t, row.live+"}")
		limits.Tighten(service)
		want := fixture.Parse[corev1.Service](t, cmp.Or(row.tightened, row.live)+"}")
		assert.True(t, equality.Semantic.DeepEqual(want, service), "%s: %v", name, service)
		if why := limits.Judge(service); row.closed == "" {
			assert.Nil(t, why, name)
		} else if assert.NotNil(t, why, name) {
			assert.Contains(t, why.Cause, row.closed, name)
		}
	}
}

func TestStatusShowsTheServicesRealType(t *testing.T) {
	e := expose(t, clusterIPClass+"allowOverrides: Any", web(t, httpPort+overriding("", "spec: {type: LoadBalancer}")))
	service := balancer(t, "192.0.2.1")
	require.Nil(t, observe(e, Observed{Service: service}))
	assert.Equal(t, "LoadBalancer", e.listener.Status.Type)
	entry, _ := e.Entry(service, Placement{Node: node("a", "192.0.2.2")})
	assert.NotNil(t, entry)
}

func TestNodeWithoutTheRequestedAddressIsNamed(t *testing.T) {
	e := expose(t, nodePortClass+"nodeAddress: {types: [ExternalIP]}", web(t, httpPort))
	problem := observe(e, Observed{Service: liveService(t, corev1.ServiceTypeNodePort), Starting: []Placement{{Node: node("a", "192.0.2.1")}}})
	fixture.AssertProblem(t, `InvalidAddress: Node "a" has no usable address`, problem)
}

func TestLabelsOfToolsAreNotHandedDown(t *testing.T) {
	l := web(t, httpPort)
	l.Labels = map[string]string{"team": "a", "applyset.kubernetes.io/part-of": "x", "kustomize.toolkit.fluxcd.io/name": "x", "argocd.argoproj.io/instance": "x"}
	m, problem := newService(t, clusterIPClass, l)
	require.Nil(t, problem)
	assert.ElementsMatch(t, []string{"team", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by"}, slices.Collect(maps.Keys(m.Metadata.Labels)))
}

// While their Gateway is away, neither Listener has an address. The younger must not win by being the first to get it back.
func TestOlderListenerKeepsARoutesHostThroughAnOutage(t *testing.T) {
	older, younger := web(t, httpPort), web(t, httpPort)
	younger.Namespace, younger.CreationTimestamp = "other", fixture.Now
	const class = clusterIPClass + "gateway: {parentRef: {name: edge}, host: '{listener}.example.com'}"
	for l, taken := range map[*v1alpha1.Listener]bool{older: false, younger: true} {
		stake := StakesOf(l, v1alpha1.ListenerStatus{IngressAddresses: []v1alpha1.IngressAddress{newAddress("web.example.com", map[string]int32{"http": 443})}})[0]
		assert.Equal(t, taken, stake.IsTaken(expose(t, class, l).AboutToPublish(stake, []*v1alpha1.Listener{older, younger})), l.Namespace)
	}
}
