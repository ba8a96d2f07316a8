//go:build cluster

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// awaitLeader returns the leading pod, once the other replica stands by.
func awaitLeader(s *testcluster.Space) (leader *corev1.Pod) {
	require.NoError(s.T, testcluster.AwaitInstallation())
	time.Sleep(2 * time.Second) // for a replica that has just been replaced to end
	s.Eventually(func(c *assert.CollectT) {
		var err error
		leader, err = s.Leader()
		assert.NoError(c, err)
	})
	return leader
}

// BenchmarkFailover times pods that are created at the worst moment: just as the leader freezes, is evicted or is replaced.
func BenchmarkFailover(b *testing.B) {
	s := onRealNodes(b)
	system, clock, figures, count := s.In(testcluster.System), newStopwatch(s), report.Figures{}, 0
	start := func(before func()) float64 {
		count++
		pod := newPod(fmt.Sprint("server-", count), ours.inline(nodePort))
		return clock.time(pod.Name, func() {
			before()
			s.Create(pod)
		})
	}
	for range shrunk(7) {
		leader := awaitLeader(s)
		usual := start(func() {})
		figures.Add("failover/usual", usual)
		figures.Add("failover/frozen", start(func() { require.NoError(b, testcluster.Signal(leader, "STOP")) }))
		require.NoError(b, testcluster.Signal(leader, "CONT"))

		// Nobody can tell when the leader will get its signal, so pods start one after another, and the slowest counts.
		slowestUntilGone := func(old []string, args ...string) float64 {
			system.Kubectl(args...)
			var times []float64
			for left := true; left; {
				left = slices.ContainsFunc(old, func(name string) bool {
					_, err := testcluster.Find[corev1.Pod](system, name)
					return err == nil
				})
				times = append(times, start(func() {}))
			}
			return slices.Max(times)
		}
		leader = awaitLeader(s)
		figures.Add("failover/drained", slowestUntilGone([]string{leader.Name}, "delete", "pod", leader.Name, "--wait=false")-usual)
		awaitLeader(s)
		both := strings.Fields(system.Kubectl("get", "pods", "-l", "app.kubernetes.io/component=controller", "-o", "jsonpath={.items[*].metadata.name}"))
		require.Len(b, both, 2)
		figures.Add("failover/rolled", slowestUntilGone(both, "rollout", "restart", "deployment/listener-controller")-usual)
		empty(s)
	}
	record(b, figures)
}

// BenchmarkOutage creates a pod of ours and a plain one on each node, as soon as the API server is back from two minutes away.
// Kubernetes itself may need over a minute to start the plain pod, which hides any shorter delay of ours. The audit log shows it.
func BenchmarkOutage(b *testing.B) {
	s, figures := onRealNodes(b), report.Figures{}
	for round := range shrunk(3) {
		awaitLeader(s)
		s.Cluster("stop", "apiserver")
		time.Sleep(time.Duration(shrunk(120)) * time.Second)
		s.Cluster("start", "apiserver")
		back := time.Now()
		var pods []*corev1.Pod
		for _, node := range realNodes {
			name := fmt.Sprint(node, "-", round)
			pods = append(pods, testcluster.OnNode(node, plainPod("plain-"+name)), testcluster.OnNode(node, newPod("ours-"+name, ours.inline(nodePort))))
		}
		for _, pod := range pods {
			s.Create(pod)
		}
		for pair := range slices.Chunk(pods, 2) {
			plain, own := firstInstruction(s, pair[0]), firstInstruction(s, pair[1])
			figures.Add("outage/plain", plain.Sub(back).Seconds())
			figures.Add("outage/later", own.Sub(plain).Seconds())
		}
		empty(s)
	}
	record(b, figures)
}
