//go:build cluster

package plugin

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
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
	connection, err := net.DialTimeout(strings.ToLower(s.protocol), s.at.String(), patience)
	if err != nil {
		return false
	}
	defer connection.Close()
	if s.protocol == "UDP" {
		_, err = connection.Write([]byte("?"))
		err = errors.Join(err, connection.SetReadDeadline(time.Now().Add(patience)))
		if err == nil {
			_, err = connection.Read(make([]byte, 1))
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
	s.Eventually(func(c *assert.CollectT) {
		assert.Empty(c, openPorts(c, s, "-A"), "an earlier test is still closing its ports")
	})
	server := func(name, class string, options ...string) *corev1.Pod {
		return testcluster.Server(name, testcluster.Inline(append(options, "listener-class="+class)...))
	}
	class := func(spec string) string {
		name := s.Class(spec)
		t.Cleanup(func() { s.Kubectl("delete", "listenerclass", name) }) // Other tests read messages that list only twenty classes.
		return name
	}
	const balancer = "serviceType: LoadBalancer, serviceOverrides: {spec: {loadBalancerSourceRanges: "
	echo := server("echo", "external-unstable")
	udp := &echo.Spec.Containers[0] // busybox has no UDP server, so the pod borrows this machine's socat.
	udp.Ports[0].Protocol, udp.Command = corev1.ProtocolUDP, []string{"sh", "-c", "/usr/bin/socat UDP4-RECVFROM:8080,fork PIPE" + testcluster.UntilTerminated}
	udp.VolumeMounts = append(udp.VolumeMounts, corev1.VolumeMount{Name: "usr", MountPath: "/usr", ReadOnly: true})
	echo.Spec.Volumes = append(echo.Spec.Volumes, corev1.Volume{Name: "usr", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/usr"}}})
	host := testcluster.OnNode("node-2", server("host", class("{serviceType: ClusterIP, hostPorts: true}")))
	host.Spec.Containers[0].Ports[0].HostPort = 18085
	db := testcluster.Persistent("db", 1, "listener-class="+class("{serviceExternalTrafficPolicy: Local, "+balancer+"[198.18.0.0/24]}}}"), "tls=true")
	db.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"} // The load balancers' traffic arrives there.
	s.Create(echo, host, db, server("inside", "cluster-internal"), server("edited", "cluster-internal"),
		server("guarded", class("{"+balancer+"[192.0.2.0/24]}}}")),
		server("sharing", class("{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20019}}")))
	for _, pod := range []string{"echo", "host", "inside", "edited", "db-0", "guarded", "sharing"} {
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
	ports := openPorts(t, s, "-A")
	var found []string
	s.Eventually(func(c *assert.CollectT) {
		found = scan(targets)
		// The scan is not blind. Of the node ports with the policy Local, the one on the pod's node is enough.
		for _, p := range ports {
			answered := slices.ContainsFunc(reachable([]openPort{p}), func(socket string) bool { return slices.Contains(found, socket) })
			assert.Equal(c, !p.Spare && len(reachable([]openPort{p})) > 0, answered, "%+v", p)
		}
	})
	t.Logf("%d of %d sockets answer: %v", len(found), len(targets), found)
	listed := reachable(ports)
	assert.Empty(t, slices.DeleteFunc(found, func(socket string) bool { return slices.Contains(listed, socket) }), "these answer, and are not listed as admitting this client")

	var summary []string
	for _, p := range slices.DeleteFunc(slices.Clone(ports), func(p openPort) bool { return p.Spare }) {
		require.Len(t, p.Workloads, 1)
		summary = append(summary, p.Workloads[0].Name+" "+p.Way+" "+p.Admitted)
		assert.Equal(t, p.Workloads[0].Kind == "StatefulSet" && p.Way != "HealthCheck", p.Certificate, "%+v", p)
	}
	assert.ElementsMatch(t, []string{
		"db LoadBalancer SourceRanges", "db NodePort Everybody", "db HealthCheck Everybody", "echo NodePort Everybody", "edited ExternalIP Everybody",
		"guarded LoadBalancer SourceRanges", "guarded NodePort Everybody", "host HostPort Everybody", "sharing SharedLoadBalancer Everybody", "sharing NodePort Everybody",
	}, summary)

	user := viewer(s)
	s.Eventually(func(c *assert.CollectT) { assert.Equal(c, ports, openPorts(c, s, user)) })
	refused := run(t, command(s, "exposure", "-A", user))
	assert.Equal(t, 2, refused.code)
	assert.Contains(t, refused.stderr, "leave out -A")
}
