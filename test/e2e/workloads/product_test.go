//go:build cluster

// Package workloads runs the examples of HDFS, HBase, Trino, Valkey, MongoDB, NATS, etcd and nginx with real servers.
// The test process is the client outside the cluster: it reaches node ports and load balancers, and no pod.
package workloads

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const patience = 5 * time.Minute

// clients is the directory of the products' command-line clients.
var clients string

func TestMain(m *testing.M) {
	root, err := testcluster.Run("", "./servers.sh")
	testcluster.Must(err)
	testcluster.Must(testcluster.Install())
	clients = filepath.Join(strings.TrimSpace(root), "bin")
	m.Run()
}

// outside runs one of the clients here, outside the cluster.
func outside(program string, args ...string) (string, error) {
	return outsideWith(nil, program, args...)
}

// outsideWith is outside with more environment variables, each written as NAME=value.
func outsideWith(env []string, program string, args ...string) (string, error) {
	return testcluster.Run("", "env", slices.Concat(env, []string{"timeout", "3m", filepath.Join(clients, program)}, args)...)
}

// tool runs a program that hack/tools.sh installs, outside the cluster.
func tool(name, program string, args ...string) (string, error) {
	dir, err := testcluster.Run("", testcluster.Path("hack/tools.sh"), name)
	if err != nil {
		return "", err
	}
	return testcluster.Run("", "timeout", append([]string{"2m", filepath.Join(strings.TrimSpace(dir), program)}, args...)...)
}

// product is a deployed example.
type product struct{ *testcluster.Space }

func deploy(t *testing.T, overlay string) product {
	t.Helper()
	return deployIn(t, testcluster.New(t), overlay)
}

func deployIn(t *testing.T, s *testcluster.Space, overlay string) product {
	t.Helper()
	p := product{s}
	p.Patience = patience
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.TryKubectl("get", "pods", "-o", "wide"))
			t.Log(p.TryKubectl("logs", "--selector", "app.kubernetes.io/name", "--all-containers", "--prefix", "--ignore-errors", "--tail", "30"))
		}
		// Servers that shut down in good order would take the processors from the next test.
		p.Kubectl("delete", "statefulsets,deployments,pods", "--all", "--now", "--wait=false")
	})
	_, err := testcluster.Run("", "./deploy.sh", overlay, p.Name)
	require.NoError(t, err)
	return p
}

// inside runs one of the clients in a pod.
func (p product) inside(pod, program string, args ...string) (string, error) {
	return p.TryKubectl(append([]string{"exec", pod, "--", "timeout", "180", program}, args...)...)
}

// step runs one part of a story, and ends the story if it fails.
func (p product) step(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	passed := t.Run(name, func(step *testing.T) {
		p.T = step
		defer func() { p.T = t }()
		f(step)
	})
	if !passed {
		t.FailNow()
	}
}

// restart deletes pods, and waits until their successors are ready.
func (p product) restart(names ...string) {
	p.T.Helper()
	var pods []*corev1.Pod
	for _, name := range names {
		pods = append(pods, p.AwaitPod(name))
		p.Delete(pods[len(pods)-1])
	}
	for _, pod := range pods {
		p.AwaitPod(pod.Name, pod)
	}
}

// address returns the one address of a Listener.
func (p product) address(listener string) v1alpha1.IngressAddress {
	p.T.Helper()
	addresses := p.AwaitListener(listener, v1alpha1.ReasonReady).Status.IngressAddresses
	require.Len(p.T, addresses, 1)
	return addresses[0]
}

// members waits until the members of a ListenerGroup accept connections, and returns their endpoints for a port.
func (p product) members(group, port string) []string {
	p.T.Helper()
	settings, err := testcluster.Run("", "kubectl", "listener", "endpoints", "--namespace", p.Name, "--group", group, "--wait", "--probe", "--output", "properties")
	require.NoError(p.T, err)
	_, list, _ := strings.Cut(settings, "listener.endpoints."+port+"=")
	list, _, _ = strings.Cut(list, "\n")
	return strings.Split(list, ",")
}

// rootsFile stores the roots of the namespace's CA for a client outside, and returns the file's path.
func (p product) rootsFile() string {
	p.T.Helper()
	file := filepath.Join(p.T.TempDir(), "ca.crt")
	roots := testcluster.Get[corev1.ConfigMap](p.Space, v1alpha1.CAName).Data[v1alpha1.RootsKey]
	require.NoError(p.T, os.WriteFile(file, []byte(roots), 0o644))
	return file
}

// onlyBalancer checks that the namespace has exactly one load balancer, and returns its IP.
func (p product) onlyBalancer() string {
	p.T.Helper()
	ips := strings.Fields(p.Kubectl("get", "services", "-o", "jsonpath={.items[*].status.loadBalancer.ingress[*].ip}"))
	require.Len(p.T, ips, 1)
	return ips[0]
}

func (p product) endpoint(listener, port string) string {
	p.T.Helper()
	return endpoint(p.address(listener), port)
}

func endpoint(a v1alpha1.IngressAddress, port string) string {
	return net.JoinHostPort(a.Address, strconv.Itoa(int(a.Ports[port])))
}

func (p product) serviceHost(service string) string {
	return service + "." + p.Name + ".svc.cluster.local"
}

// assertRunsAs checks the user of a pod's server, and so that its stand-in image has not left it root.
func (p product) assertRunsAs(pod, user string) {
	p.T.Helper()
	assert.Equal(p.T, user+"\n", p.Exec(pod, "stat -c %U /proc/1"), "the user of pod %s", pod)
}

// assertListed checks that "kubectl listener endpoints" shows every port of the Listeners.
func (p product) assertListed(listeners ...string) {
	p.T.Helper()
	table, err := testcluster.Run("", "kubectl", "listener", "endpoints", "--namespace", p.Name)
	require.NoError(p.T, err)
	for _, name := range listeners {
		address := p.address(name)
		require.NotEmpty(p.T, address.Ports)
		for port := range address.Ports {
			assert.Contains(p.T, table, endpoint(address, port), "port %s of %s", port, name)
		}
	}
}

// assertOutOfReach checks that a pod listens on a port of its own IP, and that this process has no way there.
func (p product) assertOutOfReach(pod string, port int32) {
	p.T.Helper()
	ip, number := p.AwaitPod(pod).Status.PodIP, strconv.Itoa(int(port))
	p.Kubectl("exec", pod, "--", "bash", "-c", "</dev/tcp/"+ip+"/"+number)
	dialer := net.Dialer{Timeout: 3 * time.Second}
	conn, err := dialer.DialContext(p.T.Context(), "tcp", net.JoinHostPort(ip, number))
	if !assert.Error(p.T, err, "the outside client reached pod %s directly", pod) {
		assert.NoError(p.T, conn.Close())
	}
}
