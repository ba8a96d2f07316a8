//go:build cluster

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const sharedRange = "serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20999}"

// applyClass applies a class of examples/classes, and returns its name.
func applyClass(s *testcluster.Space, file string) string {
	s.T.Helper()
	text, err := os.ReadFile(testcluster.Path("examples/classes/" + file))
	require.NoError(s.T, err)
	s.Apply(string(text))
	var class v1alpha1.ListenerClass
	require.NoError(s.T, yaml.Unmarshal(text, &class))
	return class.Name
}

// holdConnection sends a line to an echo port. It returns a function that sends another on the same connection, and
// checks that both come back.
func holdConnection(s *testcluster.Space, endpoint string) (complete func()) {
	s.T.Helper()
	conn, err := net.Dial("tcp", endpoint)
	require.NoError(s.T, err)
	_, err = fmt.Fprint(conn, "ping\n")
	require.NoError(s.T, err)
	answers := bufio.NewReader(conn)
	return func() {
		defer conn.Close()
		require.NoError(s.T, conn.SetDeadline(time.Now().Add(s.Patience)))
		_, err := fmt.Fprint(conn, "pong\n")
		require.NoError(s.T, err)
		for _, want := range []string{"ping\n", "pong\n"} {
			got, err := answers.ReadString('\n')
			require.NoError(s.T, err, "the open connection was disturbed")
			assert.Equal(s.T, want, got)
		}
	}
}

// withEcho adds to a pod the port "echo", which sends back what it gets over TCP and over UDP.
func withEcho(pod *corev1.Pod) *corev1.Pod {
	// busybox has no UDP server, so the pod borrows this machine's socat.
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "usr", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/usr"}}})
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Name: "echo", Image: "busybox:1",
		Command:      []string{"sh", "-c", "/usr/bin/socat UDP4-RECVFROM:7,fork PIPE & /usr/bin/socat TCP4-LISTEN:7,fork PIPE" + testcluster.UntilTerminated},
		Ports:        []corev1.ContainerPort{{Name: "echo", ContainerPort: 7}, {Name: "echo-udp", ContainerPort: 7, Protocol: corev1.ProtocolUDP}},
		VolumeMounts: []corev1.VolumeMount{{Name: "usr", MountPath: "/usr", ReadOnly: true}, {Name: "listener", MountPath: "/listener"}},
	})
	return pod
}

func awaitEcho(s *testcluster.Space, network, endpoint string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		conn, err := net.DialTimeout(network, endpoint, time.Second)
		require.NoError(c, err)
		defer conn.Close()
		require.NoError(c, conn.SetDeadline(time.Now().Add(time.Second)))
		echo := make([]byte, 4)
		_, writing := conn.Write([]byte("ping"))
		_, reading := conn.Read(echo)
		require.NoError(c, errors.Join(writing, reading))
		assert.Equal(c, "ping", string(echo))
	})
}

func TestEveryFormOfVolumeSharesOneLoadBalancer(t *testing.T) {
	s := story(t)
	name := applyClass(s, "shared-load-balancer.yaml")
	class, balancer := "listener-class="+name, name+"-shared-1"
	s.Create(withEcho(testcluster.Server("inline", testcluster.Inline(class))))
	host, _, _ := net.SplitHostPort(s.Reach("inline"))
	ports := s.AwaitListener("inline-listener", v1alpha1.ReasonReady).Status.SharedLoadBalancer.Ports
	require.Equal(t, ports["echo"], ports["echo-udp"])
	echo := net.JoinHostPort(host, fmt.Sprint(ports["echo"]))
	awaitEcho(s, "udp", echo)
	awaitEcho(s, "tcp", echo)
	complete := holdConnection(s, echo)

	// The Listener "many" uses up the open ports, so the load balancer changes under that connection.
	opened := len(testcluster.Get[corev1.Service](s, balancer).Spec.Ports)
	many := "{name: http, port: 8080}"
	for i := range 19 {
		many += fmt.Sprintf(", {name: p%d, port: %d}", i, 9000+i)
	}
	s.Listener("many", "className: "+name+", ports: ["+many+"]")
	s.Create(
		testcluster.Server("joined", testcluster.Inline("listener-name=many")),
		testcluster.StatefulSet(testcluster.Server("ephemeral", testcluster.Ephemeral(class, "same-port=true")), 1),
		testcluster.Persistent("claimed", 1, class),
	)
	endpoints := map[string]string{}
	for _, pod := range []string{"joined", "ephemeral-0", "claimed-0"} {
		endpoints[pod] = s.Reach(pod)
		assert.True(t, strings.HasPrefix(endpoints[pod], host+":200"), "%s is at %s", pod, endpoints[pod])
	}
	assert.Greater(t, len(testcluster.Get[corev1.Service](s, balancer).Spec.Ports), opened)
	assert.Regexp(t, `claimed-0 +external-shared +SharedLoadBalancer +`+host+` +http=200\d\d +True .* `+balancer, s.Kubectl("get", "listeners", "-o", "wide"))

	replaced := []*corev1.Pod{s.AwaitPod("ephemeral-0"), s.AwaitPod("claimed-0")}
	s.Delete(replaced[0], replaced[1])
	for _, pod := range replaced {
		s.AwaitPod(pod.Name, pod)
		assert.Equal(t, endpoints[pod.Name], s.Reach(pod.Name))
	}
	complete()
}

func TestSharedLoadBalancerOutlivesItsLastListenerForAMinute(t *testing.T) {
	s := story(t)
	s.Patience += time.Minute
	class := s.Class("{" + sharedRange + ", serviceOverrides: {spec: {ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}}}")
	pod := testcluster.Server("web", testcluster.Inline("listener-class="+class))
	s.Create(pod)
	s.Reach("web")
	addresses := s.AwaitListener("web-listener", v1alpha1.ReasonReady).Status.IngressAddresses
	require.Len(t, addresses, 2)
	for _, a := range addresses {
		s.AwaitAnswer(net.JoinHostPort(a.Address, "20000"), "web")
	}

	deleted := time.Now()
	s.Delete(pod)
	s.AwaitNothingLeft(pod)
	assert.Greater(t, time.Since(deleted), time.Minute)
	assert.Empty(t, s.Kubectl("get", "endpointslices", "-o", "name"))
}

func TestSharedLoadBalancerAdmitsOnlyItsSourceRanges(t *testing.T) {
	s := story(t)
	class := applyClass(s, "source-ranges.yaml")
	s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+class)))
	s.AwaitPod("web")
	endpoint := s.Endpoint("web")
	admit := func(ranges string) {
		s.Kubectl("patch", "listenerclass", class, "--type=merge", "--patch", `{"spec": {"serviceOverrides": {"spec": {"loadBalancerSourceRanges": [`+ranges+`]}}}}`)
	}
	admit(`"192.0.2.0/24", "198.18.0.1/32"`)
	s.AwaitAnswer(endpoint, "web")
	admit(`"192.0.2.0/24"`)
	s.Eventually(func(c *assert.CollectT) {
		// A port that leads nowhere refuses a connection. One that does not admit the client drops it.
		_, err := testcluster.Fetch(t.Context(), &http.Transport{}, "http://"+endpoint)
		require.Error(c, err)
		assert.NotErrorIs(c, err, syscall.ECONNREFUSED)
	})
	assert.Equal(t, endpoint, s.Endpoint("web"))
}

func TestSharedPortLeadsToAPodThatDrainsAfterAForegroundDeletion(t *testing.T) {
	s := story(t)
	class := s.Class("{" + sharedRange + "}")
	pod := testcluster.Server("web", testcluster.Inline("listener-class="+class))
	pod.Spec.TerminationGracePeriodSeconds = new(int64(300))
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{
		Command: []string{"sh", "-c", "until [ -e /tmp/drained ]; do sleep 0.2; done"},
	}}}
	s.Create(pod)
	endpoint, name := s.Reach("web"), class+"-shared-1-"+string(pod.UID)
	first := testcluster.Get[discoveryv1.EndpointSlice](s, name)

	s.Kubectl("delete", "pod/web", "--cascade=foreground", "--wait=false")
	testcluster.Await(s, "web", func(c *assert.CollectT, p *corev1.Pod) { assert.Empty(c, p.Finalizers) })
	testcluster.Await(s, name, func(c *assert.CollectT, slice *discoveryv1.EndpointSlice) { assert.NotEqual(c, first.UID, slice.UID) })
	s.AwaitAnswer(endpoint, "web")
	s.Exec("web", "(sleep 1; touch /tmp/drained) >/dev/null 2>&1 &")
	testcluster.AwaitGone[discoveryv1.EndpointSlice](s, name)
}

// It stops the controller, so it runs alone.
func TestSharedPortOfADeletedPodLeadsNowhereWithoutAController(t *testing.T) {
	s, others := testcluster.New(t), testcluster.New(t)
	pod := testcluster.OnNode("node-1", testcluster.Server("web", testcluster.Inline("listener-class="+s.Class("{"+sharedRange+"}"))))
	s.Create(pod)
	endpoint, ip := s.Reach("web"), s.AwaitPod("web").Status.PodIP

	t.Cleanup(s.StartControllers)
	s.StopControllers()
	s.Delete(pod)
	testcluster.AwaitGone[corev1.Pod](s, "web")

	// The node gives out its IPs in turn. Put it back to the one before that of the deleted pod.
	s.Cluster("node", "1", "sh", "-c", `printf %s "$0" | tee /var/lib/cni/networks/*/last_reserved_ip.0`, netip.MustParseAddr(ip).Prev().String())
	heir := testcluster.OnNode("node-1", testcluster.Server("stranger", corev1.VolumeSource{}))
	heir.Spec.Containers[0].Command[2] = "hostname >/tmp/index.html; httpd -f -h /tmp -p 8080" + testcluster.UntilTerminated
	others.Create(heir)
	require.Equal(t, ip, others.AwaitPod("stranger").Status.PodIP)
	others.AwaitOutput("stranger", "timeout 2 wget -qO- "+ip+":8080", "stranger")
	awaitRefused(s, stranger, endpoint)
}
