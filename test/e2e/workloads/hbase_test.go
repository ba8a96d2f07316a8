//go:build cluster

package workloads

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	zooKeeperListener = "listener-hbase-zookeeper-0"
	masterListener    = "listener-hbase-master-0"
)

var regionServerListeners = []string{"listener-hbase-regionserver-0", "listener-hbase-regionserver-1"}

func TestHBaseFromOutside(t *testing.T) {
	useHBaseFromOutside(t, deploy(t, "overlays/hbase"))
}

func TestHBaseBehindOneLoadBalancer(t *testing.T) {
	p := deploy(t, "overlays/hbase-shared")
	ip := p.onlyBalancer()
	for _, listener := range append(regionServerListeners, zooKeeperListener, masterListener) {
		resolved, err := net.LookupHost(p.address(listener).Address)
		require.NoError(t, err)
		assert.Equal(t, []string{ip}, resolved, listener)
	}
	useHBaseFromOutside(t, p)
}

func useHBaseFromOutside(t *testing.T, p product) {
	zooKeeper := p.endpoint(zooKeeperListener, "zk")
	rows := func(args ...string) (string, error) {
		return outside("hbase", append([]string{"Rows", zooKeeper}, args...)...)
	}
	servers := regionServers(p)

	p.step(t, "each pod has a Listener and a host name of its own", func(t *testing.T) {
		for _, pod := range []string{"hbase-zookeeper-0", "hbase-master-0", "hbase-regionserver-0", "hbase-regionserver-1"} {
			assert.Equal(t, pod+"."+p.Name+".hbase.example.com", p.address("listener-"+pod).Address)
		}
		awaitConfPage(p, masterListener, "master")
		for _, listener := range regionServerListeners {
			awaitConfPage(p, listener, "regionserver")
		}
		p.assertListed(append(regionServerListeners, zooKeeperListener, masterListener)...)
		p.assertOutOfReach("hbase-regionserver-0", p.address(regionServerListeners[0]).Ports["regionserver"])
	})

	p.step(t, "put and get on both RegionServers", func(t *testing.T) {
		awaitRows(p, rows, "apple=red plum=blue apple plum", "apple=red from "+servers[0], "plum=blue from "+servers[1])
		assert.Zero(t, p.AwaitPod("hbase-master-0").Status.ContainerStatuses[0].RestartCount, "the master must wait for HDFS, not exit")
		p.assertRunsAs("hdfs-namenode-0", "hadoop")
		p.assertRunsAs("hbase-master-0", "hbase")
		p.assertRunsAs("hbase-regionserver-0", "hbase")
	})

	p.step(t, "after a RegionServer restarts", func(t *testing.T) {
		p.restart("hbase-regionserver-1")
		require.Equal(t, servers, regionServers(p))
		awaitRows(p, rows, "kiwi=green quince=yellow apple kiwi plum quince",
			"apple=red from "+servers[0], "kiwi=green from "+servers[0], "plum=blue from "+servers[1], "quince=yellow from "+servers[1])
	})
}

func TestHBaseFromInside(t *testing.T) {
	p := deploy(t, "overlays/hbase-cluster-internal")
	zooKeeper := p.endpoint(zooKeeperListener, "zk")
	rows := func(args ...string) (string, error) {
		return p.inside("hdfs-namenode-0", "hbase", append([]string{"Rows", zooKeeper}, args...)...)
	}
	awaitRows(p, rows, "apple=red plum=blue apple plum",
		"apple=red from "+p.serviceHost(regionServerListeners[0])+":16020",
		"plum=blue from "+p.serviceHost(regionServerListeners[1])+":16020")
}

func regionServers(p product) []string {
	p.T.Helper()
	return []string{p.endpoint(regionServerListeners[0], "regionserver"), p.endpoint(regionServerListeners[1], "regionserver")}
}

// awaitRows runs the client until it prints want. The servers listen well before the master takes work, and a
// RegionServer that a client calls while it is starting can hang, so the first try waits for the master.
func awaitRows(p product, rows func(...string) (string, error), args string, want ...string) {
	p.T.Helper()
	p.Eventually(func(c *assert.CollectT) {
		log, err := p.TryKubectl("logs", "hbase-master-0", "--container", "hbase")
		require.NoError(c, err)
		started := strings.Contains(log, "Master has completed initialization")
		assert.True(c, started, "the master is still starting")
	})
	p.Eventually(func(c *assert.CollectT) {
		out, err := rows(strings.Fields(args)...)
		require.NoError(c, err)
		assert.Equal(c, want, strings.Split(strings.TrimSpace(out), "\n"))
	})
}

// awaitConfPage waits until a server shows its endpoint on its own web port.
func awaitConfPage(p product, listener, port string) {
	p.T.Helper()
	address := p.address(listener)
	p.Eventually(func(c *assert.CollectT) {
		page, err := testcluster.Fetch(p.T.Context(), &http.Transport{}, "http://"+endpoint(address, "ui-http")+"/conf?format=json")
		require.NoError(c, err)
		assert.Contains(c, page, fmt.Sprintf(`"key":"hbase.listener.endpoint","value":%q`, endpoint(address, port)))
	})
}

// assertSettings has HBase's own code resolve hbase-site.xml in a pod.
func assertSettings(t *testing.T, p product, pod string, want map[string]string) {
	t.Helper()
	args := []string{"exec", pod, "--container", "hbase", "--", "hbase", "Settings"}
	for key := range want {
		args = append(args, key)
	}
	got := map[string]string{}
	for line := range strings.Lines(p.Kubectl(args...)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		got[key] = value
	}
	assert.Equal(t, want, got, "hbase-site.xml of %s", pod)
}

func TestHBaseStackableVariant(t *testing.T) {
	for class, serviceType := range map[string]corev1.ServiceType{
		"cluster-internal":  corev1.ServiceTypeClusterIP,
		"external-unstable": corev1.ServiceTypeNodePort,
		"external-stable":   corev1.ServiceTypeLoadBalancer,
	} {
		t.Run(class, func(t *testing.T) {
			p := deploy(t, stackableOverlay(t, class))
			listeners := []string{zooKeeperListener}
			for _, server := range []struct {
				pod, port, prefix, hostKey string
				rpc, ui                    int
			}{
				{"hbase-master-0", "master", "hbase.master", "hbase.master.hostname", 16000, 16010},
				{"hbase-regionserver-0", "regionserver", "hbase.regionserver", "hbase.unsafe.regionserver.hostname", 16020, 16030},
				{"hbase-regionserver-1", "regionserver", "hbase.regionserver", "hbase.unsafe.regionserver.hostname", 16020, 16030},
			} {
				listeners = append(listeners, "listener-"+server.pod)
				address := volumeAddress(t, p, server.pod, serviceType)
				p.assertRunsAs(server.pod, "stackable")
				assertSettings(t, p, server.pod, map[string]string{
					server.hostKey:                     address.Address,
					server.prefix + ".port":            fmt.Sprint(address.Ports[server.port]),
					server.prefix + ".info.port":       fmt.Sprint(address.Ports["ui-http"]),
					server.prefix + ".ipc.port":        strconv.Itoa(server.rpc),
					server.prefix + ".bound.info.port": strconv.Itoa(server.ui),
					"hbase.client.rpc.bind.address":    "false",
					"hbase.listener.endpoint":          endpoint(address, server.port),
				})
			}
			assertSettings(t, p, "hbase-rest-0", map[string]string{
				"hbase.rest.port":         "8080",
				"hbase.rest.info.port":    "8085",
				"hbase.listener.endpoint": endpoint(volumeAddress(t, p, "hbase-rest-0", serviceType), "rest-http"),
			})
			p.assertListed(append(listeners, "listener-hbase-rest-0")...)
		})
	}
}

// volumeAddress checks that a pod's volume and its Listener agree with the Service, and returns their address.
func volumeAddress(t *testing.T, p product, pod string, serviceType corev1.ServiceType) v1alpha1.IngressAddress {
	t.Helper()
	service := testcluster.Get[corev1.Service](p.Space, "listener-"+pod)
	require.Equal(t, serviceType, service.Spec.Type)
	host := p.serviceHost(service.Name)
	switch serviceType {
	case corev1.ServiceTypeNodePort:
		host = p.AwaitPod(pod).Status.HostIP
	case corev1.ServiceTypeLoadBalancer:
		require.Len(t, service.Status.LoadBalancer.Ingress, 1)
		host = service.Status.LoadBalancer.Ingress[0].IP
	default:
	}
	ports, files := map[string]int32{}, []string{"address:" + host}
	for _, port := range service.Spec.Ports {
		ports[port.Name] = port.Port
		if serviceType == corev1.ServiceTypeNodePort {
			ports[port.Name] = port.NodePort
		}
		files = append(files, fmt.Sprintf("ports/%s:%d", port.Name, ports[port.Name]))
	}
	assert.ElementsMatch(t, files, strings.Fields(p.Kubectl("exec", pod, "--", "sh", "-c", "cd /listener/default-address && grep . address ports/*")))
	address := p.address(service.Name)
	assert.Equal(t, host, address.Address)
	assert.Equal(t, ports, address.Ports)
	return address
}

// stackableOverlay puts every role of the variant on one class.
func stackableOverlay(t *testing.T, class string) string {
	t.Helper()
	dir := t.TempDir()
	base, err := filepath.Abs("overlays/hbase-stackable")
	require.NoError(t, err)
	base, err = filepath.Rel(dir, base) // kustomize refuses an absolute path.
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil, `
resources: [%q]
patches:
  - target: {kind: StatefulSet, name: hbase-.*}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: %s
`, base, class), 0o600))
	return dir
}
