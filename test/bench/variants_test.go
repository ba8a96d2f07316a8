//go:build cluster

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const sharedBalancer = "{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20999}}"

// BenchmarkVariants times single pods behind a shared load balancer, and with the launcher.
func BenchmarkVariants(b *testing.B) {
	s, keeper := onRealNodes(b), "keeper"
	shared := "listener-class=" + s.Class(sharedBalancer)
	s.Create(newPod(keeper, ours.inline(shared))) // It keeps the load balancer, which has spare ports.
	s.AwaitPod(keeper)
	variants := map[string]func(name string) *corev1.Pod{
		"floor":  func(name string) *corev1.Pod { return newPod(name, floor.inline(shared)) },
		"shared": func(name string) *corev1.Pod { return newPod(name, ours.inline(shared)) },
		"direct": func(name string) *corev1.Pod { return newPod(name, ours.inline(nodePort)) },
		"launched": func(name string) *corev1.Pod {
			pod := newPod(name, ours.inline(nodePort, "launcher=true"))
			pod.Spec.Containers[0].Command = append([]string{"/listener/run"}, command...)
			return pod
		},
	}
	names := []string{"floor", "shared", "direct", "launched"}
	clock, figures := newStopwatch(s), report.Figures{}
	for range shrunk(startRounds) {
		for _, name := range shuffled(names...) {
			pod := variants[name](name)
			figures.Add("variant/"+name, clock.time(name, func() { s.Create(pod) }))
		}
		s.Kubectl(append([]string{"delete", "pods"}, names...)...)
		poll(s, s.Pause, "the pods' Services to go", func() bool { return strings.Count(s.Kubectl("get", "services", "-o", "name"), "\n") == 2 })
	}
	record(b, figures)
	s.Kubectl("delete", "pod", keeper)
	s.Kubectl("delete", "services", "--all")
	empty(s)
}

// BenchmarkShared counts the writes to the load balancers of a shared class, while 200 Listeners come one after another. That
// is the worst case, since no write can serve two that wait together.
func BenchmarkShared(b *testing.B) {
	s := simulate(b, 0)
	s.Pause /= 10
	s.controller.start()
	class := s.Class(sharedBalancer)
	calls := callsDuring(b, func() {
		for i := range shrunk(200) {
			name := fmt.Sprint("server-", i)
			s.Listener(name, "className: "+class+", ports: [{name: http, port: 8080}]")
			s.AwaitListener(name, v1alpha1.ReasonReady)
		}
		s.controller.settle()
	})
	writes := count(calls, func(c testcluster.Call) bool {
		return c.IsWrite() && c.Resource() == "services" && strings.HasPrefix(c.ObjectRef.Name, class)
	})
	require.NotZero(b, writes)
	record(b, report.Figures{"shared/writes": {writes}})
}
