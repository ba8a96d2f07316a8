package endpoints

import (
	"bytes"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

type ports = map[string]int32

func sampleListeners() []v1alpha1.Listener {
	dns := kubetest.ReadyListener("", "dns", "", ports{"dns": 30053, "dns-udp": 30054}, "192.0.2.4")
	dns.Spec.Ports = []v1alpha1.ListenerPort{{Name: "dns", Port: 53}, {Name: " DNS", Port: 53, Protocol: "udp"}}
	pending := kubetest.ReadyListener("", "pending", "", nil)
	pending.Status.Conditions = kubetest.NotReady(v1alpha1.ReasonWaitingForLoadBalancer, "no address yet")
	return []v1alpha1.Listener{
		kubetest.ReadyListener("trino", "trino-coordinator", "", ports{"https": 30443}, "2001:db8::7", "192.0.2.4"),
		kubetest.ReadyListener("hbase", "hbase-regionserver-default-10-listener", "hbase-regionserver-default-10", ports{"rpc": 31020}, "node.example.com"),
		kubetest.ReadyListener("hbase", "hbase-regionserver-default-2-listener", "hbase-regionserver-default-2", ports{"ui-http": 31767, "rpc": 31021}, "192.0.2.4"),
		pending, dns,
	}
}

func rendered(t *testing.T, v view, listeners ...v1alpha1.Listener) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, newEndpointsReport(listeners).render(&out, v))
	return out.String()
}

func TestTable(t *testing.T) {
	const want = `Without app labels in namespace data
NAME     PORT     ENDPOINT             STATUS
dns      dns      192.0.2.4:30053      Ready
dns      dns-udp  192.0.2.4:30054/UDP  Ready
pending  <none>   <none>               WaitingForLoadBalancer

hbase/hbase in namespace data
NAME                     PORT     ENDPOINT
regionserver-default-2   rpc      192.0.2.4:31021
regionserver-default-2   ui-http  http://192.0.2.4:31767
regionserver-default-10  rpc      node.example.com:31020

trino/trino in namespace data
NAME         PORT   ENDPOINT
coordinator  https  https://[2001:db8::7]:30443
coordinator  https  https://192.0.2.4:30443
`
	listeners := sampleListeners()
	assert.Equal(t, want, rendered(t, view{}, listeners...))
	slices.Reverse(listeners)
	assert.Equal(t, want, rendered(t, view{}, listeners...))

	assert.Equal(t, `hbase/hbase in namespace data
NAME                     PORT  ENDPOINT                TYPE      CLASS              LISTENER                                POD                            STATUS
regionserver-default-10  rpc   node.example.com:31020  NodePort  external-unstable  hbase-regionserver-default-10-listener  hbase-regionserver-default-10  Ready
`, rendered(t, view{format: output.FormatWide}, sampleListeners()[1]))
}

// Scripts depend on every name here.
func TestJSONAndYAML(t *testing.T) {
	const want = `{"groups": [
		{"namespace": "data", "app": "", "instance": "", "listeners": [
			{"name": "pending", "shortName": "pending", "class": "external-unstable", "type": "NodePort",
			 "ready": false, "reason": "WaitingForLoadBalancer", "message": "no address yet", "endpoints": []}]},
		{"namespace": "data", "app": "web", "instance": "web", "listeners": [
			{"name": "web-0-listener", "shortName": "web-0", "pod": "web-0", "class": "external-unstable", "type": "NodePort", "ready": true, "endpoints": [
				{"portName": "http", "protocol": "TCP", "address": "2001:db8::7", "addressType": "IP", "port": 30080,
				 "hostPort": "[2001:db8::7]:30080", "url": "http://[2001:db8::7]:30080"}]}]}]}`
	listeners := []v1alpha1.Listener{sampleListeners()[3], kubetest.ReadyListener("web", "web-0-listener", "web-0", ports{"http": 30080}, "2001:db8::7")}
	assert.JSONEq(t, want, rendered(t, view{format: output.FormatJSON}, listeners...))
	fromYAML, err := yaml.YAMLToJSON([]byte(rendered(t, view{format: output.FormatYAML}, listeners...)))
	require.NoError(t, err)
	assert.JSONEq(t, want, string(fromYAML))
	assert.JSONEq(t, `{"groups": []}`, rendered(t, view{format: output.FormatJSON}))
}

func TestSettings(t *testing.T) {
	trino, pending := sampleListeners()[0], sampleListeners()[3]
	assert.Equal(t, `listener.trino.coordinator.address=2001:db8::7
listener.trino.coordinator.port.https=30443
listener.trino.coordinator.endpoint.https=[2001:db8::7]:30443
listener.trino.coordinator.endpoints.https=[2001:db8::7]:30443,192.0.2.4:30443
listener.trino.coordinator.url.https=https://[2001:db8::7]:30443
`, rendered(t, view{format: output.FormatProperties}, trino, pending))
	assert.Contains(t, rendered(t, view{format: output.FormatEnv, allNamespaces: true}, trino),
		"export LISTENER_DATA_TRINO_COORDINATOR_URL_HTTPS='https://[2001:db8::7]:30443'\n")
	assert.Contains(t, rendered(t, view{format: output.FormatHadoopXML}, trino), "<name>listener.trino.coordinator.port.https</name>\n    <value>30443</value>")
}

func TestSettingsRefuseOneKeyForTwoListeners(t *testing.T) {
	for format, name := range map[string]string{output.FormatProperties: "trino.coordinator", output.FormatEnv: "trino-coordinator"} {
		d := newEndpointsReport([]v1alpha1.Listener{sampleListeners()[0], kubetest.ReadyListener("", name, "", ports{"https": 1}, "192.0.2.9")})
		var out bytes.Buffer
		require.ErrorContains(t, d.render(&out, view{format: format}), "select fewer Listeners with -l")
		assert.Empty(t, out.String())
	}
}

func TestShortName(t *testing.T) {
	for _, c := range []struct{ name, pod, want string }{
		{"hbase-master-0-listener", "hbase-master-0", "master-0"},
		{"listener-hbase-master-0", "hbase-master-0", "master-0"},
		{"listener-hbase-master-0", "", "master-0"},
		{"hbase-master-0-public", "hbase-master-0", "master-0-public"},
		{"public-hbase-master-0", "hbase-master-0", "master-0-public"},
		{"hbase-0-listener", "hbase-0", "hbase-0"},
		{"hbase-listener", "hbase", "hbase"},
		{"hbase-d9f7c-x2x4z-listener", "hbase-d9f7c-x2x4z", "hbase-d9f7c-x2x4z"},
		{"hbase-rest-d9f7c-x2x4z-listener", "hbase-rest-d9f7c-x2x4z", "rest-d9f7c-x2x4z"},
		{"a-plain-claim", "hbase-master-0", "a-plain-claim"},
		{"listener", "", "listener"},
	} {
		l := kubetest.ReadyListener("hbase", c.name, c.pod, nil)
		l.Labels["pod-template-hash"] = "d9f7c"
		assert.Equal(t, c.want, shortName(&l), c.name)
	}
}

func TestNamesakesKeepTheirFullNames(t *testing.T) {
	members := newEndpointsReport([]v1alpha1.Listener{kubetest.ReadyListener("db", "db-main", "", nil), kubetest.ReadyListener("db", "db-main-listener", "db-main", nil)}).Groups[0].Listeners
	assert.Equal(t, []string{"db-main", "db-main-listener"}, []string{members[0].ShortName, members[1].ShortName})
}

func TestEachOfThreeNamesakesKeepsItsFullName(t *testing.T) {
	report := newEndpointsReport([]v1alpha1.Listener{
		kubetest.ReadyListener("db", "db-main", "", nil),
		kubetest.ReadyListener("db", "db-main-listener", "", nil),
		kubetest.ReadyListener("db", "listener-db-main", "", nil),
	})
	require.Len(t, report.listeners(), 3)
	for _, summary := range report.listeners() {
		assert.Equal(t, summary.Name, summary.ShortName)
	}
}

func TestSchemeOf(t *testing.T) {
	for name, want := range map[string]string{"http": "http", "ui-https": "https", "http-metrics": "http", "httpd": "", "rpc": ""} {
		assert.Equal(t, want, schemeOf(name), name)
	}
}

func TestReadiness(t *testing.T) {
	l := kubetest.ReadyListener("web", "web", "", ports{"http": 80}, "192.0.2.4")
	assert.Nil(t, exposure.Readiness(&l))
	l.Generation++
	assert.Equal(t, exposure.ReasonNotReconciled, exposure.Readiness(&l).Reason, "the condition is older than the spec")
	l.Status.Conditions = nil
	assert.Nil(t, exposure.Readiness(&l), "Stackable's operator writes addresses and no conditions")
	l.Status.IngressAddresses = nil
	assert.Equal(t, exposure.ReasonNotReconciled, exposure.Readiness(&l).Reason)
}

func TestProbe(t *testing.T) {
	listen := func() (net.Listener, int32) {
		socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		return socket, int32(socket.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	socket, open := listen()
	defer func() { require.NoError(t, socket.Close()) }()
	gone, closed := listen()
	require.NoError(t, gone.Close())

	l := kubetest.ReadyListener("web", "web", "", ports{"a": open, "b": closed}, "127.0.0.1")
	l.Spec.Ports = []v1alpha1.ListenerPort{{Name: "b", Protocol: "UDP"}}
	d := newEndpointsReport([]v1alpha1.Listener{l})
	assert.True(t, d.probe(t.Context(), time.Minute))
	endpoints := d.Groups[0].Listeners[0].Endpoints
	assert.Equal(t, []probe{{Result: probeOpen}, {Result: probeSkipped}}, []probe{*endpoints[0].Probe, *endpoints[1].Probe})

	endpoints[1].Protocol = "TCP"
	assert.False(t, d.probe(t.Context(), time.Minute))
	var out strings.Builder
	require.NoError(t, d.render(&out, view{probed: true}))
	assert.Regexp(t, `PROBE\nweb +a +127.0.0.1:\d+ +Open\nweb +b +127.0.0.1:\d+ +Failed: connection refused\n$`, out.String())
	assert.Len(t, d.troubles(), 1)
}

// withoutPod is a Listener whose Mounted condition turned false some time after the Listener was made.
func withoutPod(l v1alpha1.Listener, after time.Duration) v1alpha1.Listener {
	l.CreationTimestamp = metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	l.Status.Conditions = append(l.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionMounted, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(l.CreationTimestamp.Add(after)),
	})
	return l
}

// endpointsOf runs the command on a cluster that has only some Listeners.
func endpointsOf(t *testing.T, o options, listeners ...v1alpha1.Listener) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	c := &kube.Cluster{Client: &kubetest.ListsOnly{Lists: []client.ObjectList{&v1alpha1.ListenerList{Items: listeners}}}}
	err = o.run(t.Context(), c, labels.Everything(), &out, &errOut)
	return out.String(), errOut.String(), err
}

func TestProgramsGetNoEndpointOfAPodThatHasGone(t *testing.T) {
	listeners := []v1alpha1.Listener{
		kubetest.ReadyListener("db", "listener-db-0", "db-0", ports{"sql": 5432}, "192.0.2.10"),
		withoutPod(kubetest.ReadyListener("db", "listener-db-1", "db-1", ports{"sql": 5432}, "192.0.2.11"), 0), // as after a restore
		withoutPod(kubetest.ReadyListener("db", "seat-2", "", ports{"sql": 5432}, "192.0.2.12"), time.Hour),
		withoutPod(kubetest.ReadyListener("db", "just-written", "", ports{"sql": 5432}, "192.0.2.13"), time.Second),
	}
	for _, format := range []string{output.FormatEnv, output.FormatProperties, output.FormatHadoopXML, output.FormatJSON, output.FormatYAML} {
		for _, wait := range []bool{false, true} {
			out, errOut, err := endpointsOf(t, options{view: view{format: format}, wait: wait}, listeners...)
			require.NoError(t, err)
			assert.Equal(t, []string{"192.0.2.10", "192.0.2.13"}, slices.Compact(regexp.MustCompile(`192\.0\.2\.\d+`).FindAllString(out, -1)), format)
			assert.Equal(t, `Warning: the endpoints of Listener data/listener-db-1 are left out, because its pod has gone
Warning: no pod mounts Listener data/just-written yet
Warning: the endpoints of Listener data/seat-2 are left out, because its pod has gone
`, errOut, format)
		}
	}
	out, errOut, err := endpointsOf(t, options{}, listeners...)
	require.NoError(t, err)
	assert.Regexp(t, `192.0.2.11:5432 +NoPod`, out)
	assert.Empty(t, errOut)
}

func TestWaitAndProbePassOverAPodThatHasGone(t *testing.T) {
	udp := kubetest.ReadyListener("db", "listener-db-0", "db-0", ports{"dns": 53}, "127.0.0.1")
	udp.Spec.Ports = []v1alpha1.ListenerPort{{Name: "dns", Protocol: "UDP"}}
	nodeless := kubetest.ReadyListener("db", "listener-db-1", "db-1", nil)
	nodeless.Status.Conditions = kubetest.NotReady(v1alpha1.ReasonWaitingForPods, "no pod")
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, socket.Close())
	dead := kubetest.ReadyListener("db", "listener-db-2", "db-2", ports{"sql": int32(socket.Addr().(*net.TCPAddr).AddrPort().Port())}, "127.0.0.1")

	o := options{view: view{probed: true}, wait: true, timeout: time.Millisecond, probeTimeout: time.Minute}
	out, errOut, err := endpointsOf(t, o, udp, withoutPod(nodeless, time.Hour), withoutPod(dead, time.Hour))
	require.NoError(t, err, errOut)
	assert.Regexp(t, `db-2 .* NoPod +Skipped`, out)

	_, errOut, err = endpointsOf(t, o, withoutPod(dead, time.Hour))
	require.ErrorIs(t, err, output.ErrFinding)
	assert.Contains(t, errOut, "no Listener matches, or only ones whose pods have gone")

	nodeless.Annotations = nil
	_, errOut, err = endpointsOf(t, o, udp, withoutPod(nodeless, 0))
	require.ErrorIs(t, err, output.ErrFinding, "a Listener that has just been written still gets its pod")
	assert.Contains(t, errOut, "listener-db-1 is not ready")
}

func TestTypeIsTheOneThatTheStatusShows(t *testing.T) {
	l := kubetest.ReadyListener("web", "web", "", ports{"http": 80}, "192.0.2.4")
	l.Spec.ClassName, l.Status.Type = "cluster-internal", "LoadBalancer"
	assert.Regexp(t, `LoadBalancer +cluster-internal`, rendered(t, view{format: output.FormatWide}, l))
}
