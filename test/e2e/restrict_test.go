//go:build cluster

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// The outside client has two addresses. The classes of this file admit the first, and not the second.
const (
	friend, stranger = "198.18.0.1", "198.18.0.2"
	friends          = friend + "/32"

	ownBalancer = "serviceType: LoadBalancer"
	onlyFriends = ", serviceOverrides: {spec: {loadBalancerSourceRanges: [" + friends + "]}}"
)

func askFrom(ctx context.Context, from, endpoint string) (string, error) {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}, Timeout: time.Second}
	return testcluster.Fetch(ctx, &http.Transport{DialContext: dialer.DialContext}, "http://"+endpoint)
}

// awaitAdmitted waits until a client with the address from gets an answer from a pod.
func awaitAdmitted(s *testcluster.Space, from, endpoint, pod string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		answer, err := askFrom(s.T.Context(), from, endpoint)
		require.NoError(c, err)
		assert.Equal(c, pod, answer)
	})
}

// awaitRefused waits until a client with the address from cannot connect, twice in a row. A pod that is merely slow to answer
// does not pass, because the kernel accepts connections for it.
func awaitRefused(s *testcluster.Space, from, endpoint string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		for range 2 {
			_, err := askFrom(s.T.Context(), from, endpoint)
			failure, failed := errors.AsType[*net.OpError](err)
			require.True(c, failed && failure.Op == "dial" && !errors.Is(err, syscall.EADDRNOTAVAIL), "%s gets in at %s: %v", from, endpoint, err)
		}
	})
}

// awaitOnlyFriends waits until only the friend reaches the pod "web".
func awaitOnlyFriends(s *testcluster.Space, endpoint string) {
	s.T.Helper()
	awaitRefused(s, stranger, endpoint)
	awaitAdmitted(s, friend, endpoint, "web")
	awaitRefused(s, stranger, endpoint) // The first refusal may have come while the Listener led nowhere.
}

// serveByName runs the pod "web" behind the Listener "db", and returns a function that replaces that Listener's overrides.
func serveByName(s *testcluster.Space, class, fields string) (override func(fields string)) {
	override = func(fields string) {
		s.Listener("db", "className: "+class+", "+httpPort+", objectOverrides: [{apiVersion: v1, kind: Service, "+fields+"}]")
	}
	override(fields)
	s.Create(testcluster.Server("web", testcluster.Inline("listener-name=db")))
	return override
}

func TestOverrideCannotWidenTheRangesOfItsClass(t *testing.T) {
	s := story(t)
	class := s.Class("{" + ownBalancer + onlyFriends + ", allowOverrides: Any}")
	override := serveByName(s, class, "spec: {loadBalancerSourceRanges: [0.0.0.0/0]}")
	endpoint := s.Reach("web")
	awaitAdmitted(s, stranger, endpoint, "web")

	s.PatchClass(class, "allowOverrides: null")
	s.AwaitListener("db", v1alpha1.ReasonInvalidOverrides, "admit 0.0.0.0/0")
	awaitOnlyFriends(s, endpoint)

	// An override may narrow, and need not name its namespace.
	s.Admit(class, "198.18.0.0/24")
	override("metadata: {name: db}")
	awaitAdmitted(s, stranger, endpoint, "web")
	override("metadata: {name: db}, spec: {loadBalancerSourceRanges: ['" + friend + ",']}")
	s.AwaitListener("db", v1alpha1.ReasonReady)
	awaitOnlyFriends(s, endpoint)

	s.Kubectl("patch", "service", "db", "--type=json", "--patch", `[{"op": "add", "path": "/spec/loadBalancerSourceRanges/-", "value": "0.0.0.0/0"}]`)
	testcluster.Await(s, "db", func(c *assert.CollectT, o *corev1.Service) {
		assert.Equal(c, []string{friends}, o.Spec.LoadBalancerSourceRanges)
	})
	awaitOnlyFriends(s, endpoint)
}

func TestOverriddenTypeIsClosedAndKeepsItsAddress(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"internal": "serviceType: ClusterIP", "shared": sharedRange} {
		t.Run(name, func(t *testing.T) {
			s := story(t)
			class := s.Class("{" + spec + ", allowOverrides: Any}")
			serveByName(s, class, "spec: {type: LoadBalancer}")
			service := testcluster.Await(s, "db", func(c *assert.CollectT, o *corev1.Service) { assert.NotEmpty(c, o.Status.LoadBalancer.Ingress) })
			endpoint := service.Status.LoadBalancer.Ingress[0].IP + ":8080"
			awaitAdmitted(s, stranger, endpoint, "web")
			assert.Equal(t, "LoadBalancer", s.AwaitListener("db", v1alpha1.ReasonReady).Status.Type)

			s.PatchClass(class, "allowOverrides: Narrowing")
			assert.Equal(t, "LoadBalancer", s.AwaitListener("db", v1alpha1.ReasonInvalidOverrides, "is closed", "spec.type").Status.Type)
			awaitRefused(s, stranger, endpoint)
			awaitRefused(s, stranger, fmt.Sprint("198.18.0.11:", service.Spec.Ports[0].NodePort))
			s.AwaitEvent("Pod/web", v1alpha1.ReasonInvalidOverrides, "is closed")

			s.PatchClass(class, "allowOverrides: Any")
			awaitAdmitted(s, stranger, endpoint, "web")
		})
	}
}

func TestRestrictionHoldsWhateverElseIsWrong(t *testing.T) {
	t.Parallel()
	for reason, spoil := range map[string]func(s *testcluster.Space, class string){
		"typo": func(s *testcluster.Space, _ string) {
			s.Kubectl("annotate", "pod/web", "listener."+v1alpha1.OptionNodePorts+"=http=3100")
			s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "3100")
		},
		"port name": func(s *testcluster.Space, class string) {
			s.Listener("db", "className: "+class+", ports: [{name: my_http, port: 8080}]")
			s.AwaitEvent("Pod/web", v1alpha1.ReasonInvalidPorts, "my_http")
		},
		"quota": func(s *testcluster.Space, class string) {
			s.Kubectl("create", "quota", "ports", "--hard=services.nodeports=1")
			s.Eventually(func(c *assert.CollectT) {
				_, err := s.TryKubectl("create", "service", "nodeport", "probe", "--tcp=80", "--dry-run=server")
				assert.ErrorContains(c, err, "exceeded quota")
			})
			s.Listener("db", "className: "+class+", ports: [{name: http, port: 8080}, {name: more, port: 1}]")
			s.AwaitEvent("Pod/web", v1alpha1.ReasonWriteRefused, "exceeded quota")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s := story(t)
			class, listener := s.Class(ownBalancer), "db"
			if reason == "typo" {
				listener = "web-listener"
				s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+class)))
			} else {
				serveByName(s, class, "")
			}
			endpoint := s.Reach("web")
			awaitAdmitted(s, stranger, endpoint, "web")
			spoil(s, class)

			s.Admit(class, friends)
			awaitOnlyFriends(s, endpoint)
			s.PatchClass(class, "serviceType: ClusterIP")
			awaitRefused(s, friend, endpoint)
			testcluster.Await(s, listener, func(c *assert.CollectT, l *v1alpha1.Listener) {
				assert.Equal(c, "ClusterIP", l.Status.Type)
				assert.NotContains(c, exposure.Hosts(l.Status.IngressAddresses), strings.TrimSuffix(endpoint, ":8080"))
			})
			s.AwaitOutput("web", "timeout 2 wget -qO- "+testcluster.Get[corev1.Service](s, listener).Spec.ClusterIP+":8080", "web")
		})
	}
}

func TestClassShutsEveryWayAroundItsRanges(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"own": ownBalancer, "shared": sharedRange} {
		t.Run(name, func(t *testing.T) {
			s := story(t)
			class := s.Class("{" + spec + ", serviceOverrides: {spec: {ipFamilyPolicy: RequireDualStack}}}")
			s.Create(testcluster.Server("web", testcluster.Inline("listener-class="+class)))
			endpoint := s.Reach("web")
			l := s.AwaitListener("web-listener", v1alpha1.ReasonReady)
			require.Len(t, l.Status.IngressAddresses, 2)
			ipv6 := volumecontent.Endpoint(l.Status.IngressAddresses[1], "http")
			balancer := ptr.Deref(l.Status.SharedLoadBalancer, v1alpha1.SharedPorts{ServiceName: l.Name}).ServiceName
			nodePort := fmt.Sprint("198.18.0.11:", testcluster.Get[corev1.Service](s, balancer).Spec.Ports[0].NodePort)
			awaitAdmitted(s, "fd18::1", ipv6, "web")
			awaitAdmitted(s, stranger, nodePort, "web")

			s.Admit(class, friends)
			s.PatchClass(class, "loadBalancerAllocateNodePorts: false")
			awaitRefused(s, "fd18::1", ipv6)
			awaitRefused(s, stranger, nodePort)
			awaitOnlyFriends(s, endpoint)

			s.Admit(class, friend+"/322")
			s.AwaitListener("web-listener", v1alpha1.ReasonInvalidOverrides, "is closed", friend+"/322")
			awaitRefused(s, friend, endpoint)
			s.Admit(class, friends, "fd18::1")
			awaitAdmitted(s, "fd18::1", ipv6, "web")
			awaitAdmitted(s, friend, endpoint, "web")
			s.NoEvent("Pod/web", "AddressChanged")
		})
	}
}

func TestListenerWithItsOwnRangesStaysOffASharedBalancer(t *testing.T) {
	s := story(t)
	class := s.Class(ownBalancer)
	serveByName(s, class, "spec: {loadBalancerSourceRanges: ["+friends+"]}")
	endpoint := s.Reach("web")

	s.PatchClass(class, "sharedLoadBalancer: {firstPort: 20000, lastPort: 20001}")
	s.AwaitListener("db", v1alpha1.ReasonInvalidOverrides, "cannot reach the load balancer")
	s.Create(testcluster.Server("other", testcluster.Inline("listener-class="+class)))
	shared, _, _ := net.SplitHostPort(s.Reach("other"))
	awaitAdmitted(s, stranger, shared+":20000", "other")
	awaitRefused(s, stranger, shared+":20001")
	awaitOnlyFriends(s, endpoint)
}

func TestPruningLeavesOurServiceAlone(t *testing.T) {
	s := story(t)
	const manifests = `---
{apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener, metadata: {name: db}, spec: {className: external-stable, ` + httpPort + `}}
---
{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {ports: [{port: 80}]}}`
	apply := func() *corev1.Service {
		_, err := testcluster.Run(manifests, "env", "KUBECTL_APPLYSET=true", "kubectl", "apply", "-n", s.Name, "--prune", "--applyset=app", "-f", "-")
		require.NoError(t, err)
		s.AwaitListener("db", v1alpha1.ReasonReady)
		return testcluster.Get[corev1.Service](s, "db")
	}
	first := apply()
	assert.Equal(t, first.UID, apply().UID)
}
