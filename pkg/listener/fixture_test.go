package listener

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The tests write objects as the inside of a YAML flow mapping, so that fragments join with a comma.
const (
	clusterIPClass = "serviceType: ClusterIP,"
	nodePortClass  = "serviceType: NodePort,"
	balancerClass  = "serviceType: LoadBalancer,"

	httpPort = "ports: [{name: http, port: 80}],"
	mount    = "listener.stackable.tech/mnt.12345678"
)

var (
	settings = Settings{ClusterDomain: "cluster.local", AllowObjectOverrides: true}
	now      = metav1.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func parse[T any](t *testing.T, fields string) *T {
	t.Helper()
	var value T
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value))
	return &value
}

// assertFields compares what the API server would be sent.
func assertFields[T any](t *testing.T, want string, got T) {
	t.Helper()
	wantJSON, err := yaml.YAMLToJSON([]byte("{" + want + "}"))
	require.NoError(t, err)
	gotJSON, err := json.Marshal(got)
	require.NoError(t, err)
	assert.JSONEq(t, string(wantJSON), string(gotJSON))
}

// assertProblem checks a problem against "Reason: a part of its message", or against none if want is empty.
func assertProblem(t *testing.T, want string, got *Problem) {
	t.Helper()
	if want == "" {
		require.Nil(t, got)
		return
	}
	require.NotNil(t, got, "want the problem %s", want)
	reason, part, _ := strings.Cut(want, ": ")
	assert.Equal(t, reason, got.Reason, got.Message)
	assert.Contains(t, got.Message, part)
}

// web returns the Listener db/web, of the class "public".
func web(t *testing.T, spec string) *v1alpha1.Listener {
	t.Helper()
	return parse[v1alpha1.Listener](t, "metadata: {name: web, namespace: db, uid: 1234-5678, generation: 1}, spec: {className: public, "+spec+"}")
}

func tryExpose(t *testing.T, class string, l *v1alpha1.Listener) (*Exposure, *Problem) {
	t.Helper()
	return Expose(l, parse[v1alpha1.ListenerClass](t, "spec: {"+class+"}"), settings)
}

func expose(t *testing.T, class string, l *v1alpha1.Listener) *Exposure {
	t.Helper()
	e, problem := tryExpose(t, class, l)
	require.Nil(t, problem)
	return e
}

// newService returns the first Service of a Listener, or the first problem on the way there.
func newService(t *testing.T, class string, l *v1alpha1.Listener) (*serviceManifest, *Problem) {
	t.Helper()
	e, problem := tryExpose(t, class, l)
	if problem != nil {
		return nil, problem
	}
	return e.Service(nil, Promises{})
}

// liveService returns the Service db/web, as the API server stores it. By default it has the port of httpPort.
func liveService(t *testing.T, kind corev1.ServiceType, ports ...string) *corev1.Service {
	t.Helper()
	if len(ports) == 0 {
		ports = []string{"name: http, port: 80, targetPort: 80"}
		if kind != corev1.ServiceTypeClusterIP {
			ports[0] += ", nodePort: 31080"
		}
	}
	return parse[corev1.Service](t, fmt.Sprintf(
		"metadata: {name: web, namespace: db}, spec: {type: %s, clusterIPs: [10.96.0.1], ipFamilies: [IPv4], ports: [{protocol: TCP, %s}]}",
		kind, strings.Join(ports, "}, {protocol: TCP, ")))
}

func balancer(t *testing.T, ips ...string) *corev1.Service {
	t.Helper()
	service := liveService(t, corev1.ServiceTypeLoadBalancer)
	for _, ip := range ips {
		service.Status.LoadBalancer.Ingress = append(service.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip})
	}
	return service
}

func node(name, ip string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}},
			NodeInfo:  corev1.NodeSystemInfo{BootID: "boot-of-" + name},
		},
	}
}

// observe gives a Listener the status that the controller would write.
func observe(e *Exposure, o Observed) (problem *Problem) {
	e.listener.Status, problem = e.Status(o, nil, now)
	return problem
}
