package exposure

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/test/fixture"
)

// overriding returns objectOverrides with one entry, for the Service db/web.
func overriding(metadata, rest string) string {
	return "objectOverrides: [{apiVersion: v1, kind: Service, metadata: {name: web, namespace: db, " + metadata + "}, " + rest + "}],"
}

func TestOverridePrecedence(t *testing.T) {
	m, problem := newService(t, nodePortClass+`allowOverrides: Any,
		serviceAnnotations: {a: plain, b: plain, c: plain, d: plain},
		serviceAnnotationTemplates: {b: "{listener}", c: "{listener}", d: "{listener}"},
		serviceOverrides: {
			metadata: {annotations: {c: class, d: class}},
			spec: {sessionAffinity: ClientIP, externalIPs: [192.0.2.1, 192.0.2.2], selector: {zone: a}}}`,
		web(t, httpPort+overriding("annotations: {d: object}, labels: {team: a}", "spec: {externalIPs: [192.0.2.3], selector: {role: b}}, status: {loadBalancer: {}}")))
	require.Nil(t, problem)
	assert.Equal(t, map[string]string{"a": "plain", "b": "web", "c": "class", "d": "object"}, m.Metadata.Annotations)
	assert.Subset(t, m.Metadata.Labels, map[string]string{"team": "a", "app.kubernetes.io/name": "listener"})
	fixture.AssertFields(t, `type: NodePort, publishNotReadyAddresses: false, ports: [{name: http, port: 80, protocol: TCP}],
		sessionAffinity: ClientIP, externalIPs: [192.0.2.3], selector: {zone: a, role: b, `+mount+`: web}`, m.Spec)
}

func TestOverridesMergePortsByNumber(t *testing.T) {
	for patch, want := range map[string]string{
		"{port: 80, nodePort: 31000}":              "http:80/TCP@31000 dns:53/TCP dns-udp:53/UDP",
		"{port: 53, protocol: UDP, targetPort: 5}": "http:80/TCP dns:53/TCP dns-udp:53/UDP>5",
		"{port: 90, name: extra}":                  "http:80/TCP dns:53/TCP dns-udp:53/UDP extra:90/TCP",
	} {
		m, problem := newService(t, nodePortClass, web(t,
			"ports: [{name: http, port: 80}, {name: dns, port: 53}, {name: dns, port: 53, protocol: UDP}],"+overriding("", "spec: {ports: ["+patch+"]}")))
		require.Nil(t, problem)
		assert.Equal(t, want, portsOf(m), patch)
	}
}

func TestRefusedOverrides(t *testing.T) {
	for _, row := range []struct{ name, metadata, rest, message string }{
		{"a wrong type", "", "spec: {ports: all}", "does not parse as a Service"},
		{"a mistyped field", "", "spec: {sesionAffinity: None}", "sesionAffinity"},
		{"owners", "ownerReferences: [{name: x}]", "", "may not set metadata.ownerReferences"},
		{"the mount selector", "", "spec: {selector: {" + mount + ": other}}", "may not set the mount selector"},
		{"another's mount selector", "", "spec: {selector: {listener.stackable.tech/mnt.ff: other}}", "may not set the mount selector"},
		{"ExternalName", "", "spec: {type: ExternalName}", "may not set spec.type"},
		{"a port without a number", "", "spec: {ports: [{name: http}]}", "needs a port number"},
		{"past the limit", "annotations: {a: " + strings.Repeat("x", 64<<10) + "}", "", "limit of 64 KiB"},
	} {
		t.Run(row.name, func(t *testing.T) {
			_, problem := newService(t, clusterIPClass, web(t, httpPort+overriding(row.metadata, row.rest)))
			fixture.AssertProblem(t, "InvalidOverrides: "+row.message, problem)
			assert.Contains(t, problem.Message(), "objectOverrides")

			_, problem = newService(t, clusterIPClass+"serviceOverrides: {metadata: {"+row.metadata+"}, "+row.rest+"}", web(t, httpPort))
			fixture.AssertProblem(t, "InvalidOverrides: "+row.message, problem)
			assert.Contains(t, problem.Message(), `serviceOverrides of ListenerClass "public"`)
		})
	}
	_, problem := newService(t, clusterIPClass, web(t, httpPort+"objectOverrides: [{spec: {}}]"))
	fixture.AssertProblem(t, "InvalidOverrides: objectOverrides[0]: needs an apiVersion and a kind", problem)
}

func TestOverrideForAnotherObjectIsAWarning(t *testing.T) {
	for _, head := range []string{
		"apiVersion: v1, kind: Service, metadata: {name: other, namespace: db}",
		"apiVersion: v1, kind: Service, metadata: {name: web, namespace: other}",
		"apiVersion: v1, kind: Secret, metadata: {name: web, namespace: db}",
		"apiVersion: v2, kind: Service, metadata: {name: web, namespace: db}",
	} {
		e := expose(t, clusterIPClass, web(t, httpPort+"objectOverrides: [{"+head+", spec: {sessionAffinity: ClientIP}}]"))
		m, problem := e.Service(nil, Promises{})
		require.Nil(t, problem, head)
		assert.Nil(t, m.Spec.SessionAffinity, head)
		require.Nil(t, observe(e, Observed{Service: liveService(t, "ClusterIP")}), head)
		fixture.AssertProblem(t, "SettingIgnored: objectOverrides[0] matches no object", e.UnmatchedOverride())
	}
}

func TestOverrideFindsItsServiceAsPeopleNameIt(t *testing.T) {
	for _, head := range []string{
		"apiVersion: v1, kind: Service, metadata: {name: web}",
		"apiVersion: v1, kind: Service",
		"apiVersion: V1, kind: service, metadata: {name: ' Web', namespace: 'DB '}",
	} {
		e := expose(t, balancerClass, web(t, httpPort+"objectOverrides: [{"+head+", spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}]"))
		m, problem := e.Service(nil, Promises{})
		require.Nil(t, problem, head)
		assert.Equal(t, []string{"192.0.2.0/24"}, m.Spec.LoadBalancerSourceRanges, head)
		assert.Nil(t, e.UnmatchedOverride(), head)
	}
}

func TestObjectOverridesTurnedOff(t *testing.T) {
	e := expose(t, clusterIPClass+"serviceOverrides: {metadata: {annotations: {by: class}}}", web(t, httpPort+overriding("annotations: {by: object}", "")))
	e.settings.AllowObjectOverrides = false
	m, problem := e.Service(nil, Promises{})
	require.Nil(t, problem)
	assert.Equal(t, "class", m.Metadata.Annotations["by"])
	fixture.AssertProblem(t, "InvalidOverrides: allowObjectOverrides", observe(e, Observed{Service: liveService(t, "ClusterIP")}))
	assert.NotEmpty(t, e.listener.Status.IngressAddresses)
}

// Its pods would be released with a node's address and no port.
func TestOverrideMayNotTakeTheNodePortsAway(t *testing.T) {
	_, problem := newService(t, nodePortClass+"allowOverrides: Any", web(t, httpPort+overriding("", "spec: {type: ClusterIP}")))
	fixture.AssertProblem(t, "InvalidOverrides: spec.type", problem)
}
