//go:build cluster

package plugin

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

type openPort struct {
	Namespace, Listener, Way, Protocol, Address, Admitted string
	Port                                                  uint16
	EveryNode, Closed, Spare, Certificate, Mounted        bool
	Workloads                                             []struct{ Kind, Name string }
}

func openPorts(t require.TestingT, s *testcluster.Space, flags ...string) []openPort {
	out := run(t, command(s, "exposure", append(flags, "-o", "json")...))
	require.Zero(t, out.code, out.stderr)
	var report struct{ Ports []openPort }
	require.NoError(t, json.Unmarshal([]byte(out.stdout), &report))
	return report.Ports
}

// socket is a port of an address, with its protocol.
type socket struct {
	protocol string
	at       netip.AddrPort
}

func (s socket) String() string { return s.at.String() + "/" + s.protocol }

// answers reports whether a TCP port accepts a connection, or a UDP port replies.
func (s socket) answers() bool {
	// The network is local, so only a packet that is dropped takes this long. The test asks again if that hides a port.
	const patience = 300 * time.Millisecond
	connection, err := net.DialTimeout(map[string]string{"TCP": "tcp", "UDP": "udp"}[s.protocol], s.at.String(), patience)
	if err != nil {
		if errors.Is(err, syscall.EMFILE) {
			panic(err)
		}
		return false
	}
	defer connection.Close()
	if s.protocol == "UDP" {
		_, err = connection.Write([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x00\x00\x01\x00\x01")) // a DNS query for "a."
		err = errors.Join(err, connection.SetReadDeadline(time.Now().Add(patience)))
		if err == nil {
			_, err = connection.Read(make([]byte, 512))
		}
	}
	return err == nil
}

func sockets(hosts []netip.Addr, first, last uint16) []socket {
	var all []socket
	for _, host := range hosts {
		for port := first; port <= last; port++ {
			all = append(all, socket{"TCP", netip.AddrPortFrom(host, port)}, socket{"UDP", netip.AddrPortFrom(host, port)})
		}
	}
	return all
}

func scan(all []socket) []string {
	var open []string
	var lock sync.Mutex
	var tries errgroup.Group
	tries.SetLimit(900)
	for _, s := range all {
		tries.Go(func() error {
			if s.answers() {
				lock.Lock()
				defer lock.Unlock()
				open = append(open, s.String())
			}
			return nil
		})
	}
	_ = tries.Wait() // None fails.
	return open
}

// This runs before the parallel tests, so that no other test opens a port between the list and the scan.
func TestExposureListsEveryPortThatAnswers(t *testing.T) {
	s := testcluster.New(t)
	server := func(name, class string, options ...string) *corev1.Pod {
		return testcluster.Server(name, testcluster.Inline(append(options, "listener-class="+class)...))
	}
	const balancer = "serviceType: LoadBalancer, serviceOverrides: {spec: {loadBalancerSourceRanges: "
	dns := server("dns", "external-unstable")
	dns.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "dns", ContainerPort: 5353, Protocol: corev1.ProtocolUDP}}
	dns.Spec.Containers[0].Command = []string{"sh", "-c", "echo a 192.0.2.1 >/tmp/zone; dnsd -c /tmp/zone -p 5353" + testcluster.UntilTerminated}
	host := testcluster.OnNode("node-2", server("host", s.Class("{serviceType: ClusterIP, hostPorts: true}")))
	host.Spec.Containers[0].Ports[0].HostPort = 18085
	s.Create(dns, host, server("inside", "cluster-internal"), server("edited", "cluster-internal"),
		testcluster.Persistent("db", 1, "listener-class="+s.Class("{serviceExternalTrafficPolicy: Local, "+balancer+"[198.18.0.0/24]}}}"), "tls=true"),
		server("guarded", s.Class("{"+balancer+"[192.0.2.0/24]}}}")),
		server("sharing", s.Class("{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20019}}")))
	for _, pod := range []string{"dns", "host", "inside", "edited", "db-0", "guarded", "sharing"} {
		s.AwaitPod(pod)
	}
	// No status tells of this address, which the test cluster routes to node 1.
	const byHand = "198.18.64.250"
	testcluster.Edit(s, "edited-listener", func(service *corev1.Service) { service.Spec.ExternalIPs = []string{byHand} })
	s.AwaitListener("guarded-listener", v1alpha1.ReasonReady)

	// What to scan comes from Kubernetes, and not from the command.
	var nodes corev1.NodeList
	var services corev1.ServiceList
	require.NoError(t, errors.Join(s.Client.List(t.Context(), &nodes), s.Client.List(t.Context(), &services, client.InNamespace(s.Name))))
	nodeIPs, balancerIPs := []netip.Addr{}, []netip.Addr{netip.MustParseAddr(byHand)}
	for _, node := range nodes.Items {
		nodeIPs = append(nodeIPs, netip.MustParseAddr(node.Status.Addresses[0].Address))
	}
	for _, service := range services.Items {
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			balancerIPs = append(balancerIPs, netip.MustParseAddr(ingress.IP))
		}
	}
	targets := slices.Concat(sockets(nodeIPs, 30000, 32767), sockets(nodeIPs, 18000, 18099), sockets(balancerIPs, 8070, 8089), sockets(balancerIPs, 20000, 20019))

	// reachable returns the sockets at which ports admit this client. Of the ranges above, only those of "guarded" leave it out.
	reachable := func(ports []openPort) (all []string) {
		for _, p := range ports {
			hosts := nodeIPs
			if !p.EveryNode && p.Address != "" {
				hosts = []netip.Addr{netip.MustParseAddr(p.Address)}
			}
			for _, host := range hosts {
				if p.Admitted == "Everybody" || p.Admitted == "SourceRanges" && p.Listener != "guarded-listener" {
					all = append(all, socket{p.Protocol, netip.AddrPortFrom(host, p.Port)}.String())
				}
			}
		}
		return all
	}
	// The namespaces of earlier tests may still be closing their ports, so any that the scan finds is in this list.
	ports := openPorts(t, s, "-A")
	own := slices.DeleteFunc(slices.Clone(ports), func(p openPort) bool { return p.Namespace != s.Name })
	var found []string
	s.Eventually(func(c *assert.CollectT) {
		found = scan(targets)
		// The scan is not blind. Of the node ports with the policy Local, the one on the pod's node is enough.
		for _, p := range own {
			answered := slices.ContainsFunc(reachable([]openPort{p}), func(socket string) bool { return slices.Contains(found, socket) })
			assert.Equal(c, !p.Spare && len(reachable([]openPort{p})) > 0, answered, "%+v", p)
		}
	})
	assert.Subset(t, reachable(ports), found, "a port answers, and is not listed as admitting this client")

	var summary []string
	for _, p := range slices.DeleteFunc(slices.Clone(own), func(p openPort) bool { return p.Spare }) {
		require.Len(t, p.Workloads, 1)
		summary = append(summary, p.Workloads[0].Name+" "+p.Way+" "+p.Admitted)
		assert.Equal(t, p.Workloads[0].Kind == "StatefulSet" && p.Way != "HealthCheck", p.Certificate, "%+v", p)
	}
	assert.ElementsMatch(t, []string{
		"db LoadBalancer SourceRanges", "db NodePort Everybody", "db HealthCheck Everybody", "dns NodePort Everybody", "edited ExternalIP Everybody",
		"guarded LoadBalancer SourceRanges", "guarded NodePort Everybody", "host HostPort Everybody", "sharing SharedLoadBalancer Everybody", "sharing NodePort Everybody",
	}, summary)

	user := viewer(s)
	s.Eventually(func(c *assert.CollectT) { assert.Equal(c, own, openPorts(c, s, user)) })
	refused := run(t, command(s, "exposure", "-A", user))
	assert.Equal(t, 2, refused.code)
	assert.Contains(t, refused.stderr, "leave out -A")
}
