//go:build cluster

package e2e

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// awaitSilence waits until an outside client gets no answer at an endpoint.
func awaitSilence(s *testcluster.Space, endpoint string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		answer, err := testcluster.Fetch(s.T.Context(), &http.Transport{}, "http://"+endpoint)
		assert.Error(c, err, "%s answers %q", endpoint, answer)
	})
}

func TestInjectedSidecarIsNotOnTheLoadBalancer(t *testing.T) {
	s := story(t)
	injected := func(name string) *corev1.Pod {
		pod := testcluster.Server(name, testcluster.Claimed("web"))
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: "vault-agent", Image: "busybox:1", Ports: []corev1.ContainerPort{{Name: "agent", ContainerPort: 8200}},
			Command: []string{"sh", "-c", "echo secret >/tmp/index.html; httpd -f -h /tmp -p 8200" + testcluster.UntilTerminated},
		})
		return pod
	}
	// The option gives the first pod the port that an earlier release would have.
	old := injected("old")
	s.Create(testcluster.Claim("web", balancer, "ports=http, agent"), old)
	endpoint := s.Reach("old")
	host, _, err := net.SplitHostPort(endpoint)
	require.NoError(t, err)
	agent := net.JoinHostPort(host, "8200")
	s.Kubectl("annotate", "pvc/web", v1alpha1.OptionPorts+"-")
	s.Create(injected("next"))
	s.AwaitPod("next")
	s.AwaitAnswer(agent, "secret")

	s.Delete(old)
	testcluster.AwaitGone[corev1.Pod](s, "old")
	assert.Equal(t, endpoint, s.Reach("next"))
	s.AwaitOutput("next", "wget -qO- http://127.0.0.1:8200", "secret")
	awaitSilence(s, agent)
	s.AwaitAnswer(endpoint, "next")
	s.AwaitEvent("Pod/next", v1alpha1.ReasonPortsLeftOut, `agent 8200 of container "vault-agent"`)
	s.NoEvent("Pod/next", "AddressChanged")
}

func TestDebuggingCopyGetsNoTraffic(t *testing.T) {
	s := story(t)
	s.Create(testcluster.Persistent("db", 1, balancer))
	endpoint := s.Reach("db-0")
	s.Kubectl("debug", "db-0", "--copy-to=db-debug", "--profile=general", "--container=server", "--",
		"sh", "-c", "echo copy >/tmp/index.html; httpd -f -h /tmp -p 8080"+testcluster.UntilTerminated)
	// This is what --keep-labels makes, which kubectl 1.30 lacks.
	s.Create(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db-labelled", Labels: s.AwaitPod("db-0").Labels}, Spec: testcluster.Get[corev1.Pod](s, "db-debug").Spec,
	})
	for _, name := range []string{"db-debug", "db-labelled"} {
		s.AwaitPod(name)
		s.AwaitOutput(name, "wget -qO- http://127.0.0.1:8080", "copy")
		assert.Equal(t, endpoint, s.Endpoint(name))
	}
	for range 30 {
		answer, err := testcluster.Fetch(t.Context(), &http.Transport{}, "http://"+endpoint)
		require.NoError(t, err)
		require.Equal(t, "db-0", answer)
	}
	s.AwaitEvent("Pod/db-debug", v1alpha1.ReasonPodNotSelected, "gets no traffic")
	s.AwaitEvent("Pod/db-labelled", v1alpha1.ReasonPodNotSelected, "gets no traffic")

	// The copies outlive the pod and its StatefulSet, and the claim still leads to neither.
	s.Delete(testcluster.Get[appsv1.StatefulSet](s, "db"))
	testcluster.AwaitGone[corev1.Pod](s, "db-0")
	awaitSilence(s, endpoint)
	s.Create(testcluster.Persistent("db", 1, balancer))
	assert.Equal(t, endpoint, s.Reach("db-0"))
}
