//go:build cluster

package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// A round takes minutes. The inline burst is in the short run, so it has the fewest rounds for which the report gives the noise.
func BenchmarkBurstInline(b *testing.B) { bursts(b, inline, 3) }
func BenchmarkBurstClaims(b *testing.B) { bursts(b, ephemeral, 5) }

// bursts times 100 pods that are created at once, until the last has started.
//
// The control plane, the nodes and the driver share the machine's cores, so the time follows the CPU that they use, which is
// the steadier figure. The floor writes nothing while the clock runs, which no real driver can match. So there is a second
// baseline: the floor, with a plain client that makes the writes which no design could avoid.
func bursts(b *testing.B, shape shape, rounds int) {
	s := onRealNodes(b)
	m := makeModel(s, newPod("", ours.inline(nodePort)))
	empty(s)
	figures := report.Figures{}
	for range shrunk(rounds) {
		for _, d := range shuffled(ours, floor, floorWithWrites) {
			burst(s, d, shape, m, figures)
			empty(s)
		}
	}
	record(b, figures)
}

var floorWithWrites = driver{report.Writes, floor.name}

func burst(s *testcluster.Space, d driver, shape shape, m *model, figures report.Figures) {
	n, figure := shrunk(100), "burst/"+shape.label+"/"+d.label
	name := func(i int) string { return fmt.Sprintf("%s-%s-%d", d.label, shape.label, i) }
	switch d {
	case floor:
		// Kubernetes has the same endpoints and proxy rules to write for every driver. The clock has not started yet.
		createAll(s, n, func(i int) *corev1.Service { return newService(name(i), corev1.ServiceTypeNodePort) })
	case floorWithWrites:
		s.StopControllers() // They would take the plain client's Listeners for their own.
		defer s.StartControllers()
	}
	time.Sleep(5 * time.Second) // for the controller manager's rate limits to fill again
	programs := map[string]string{"api-cpu": apiPrograms, "kubelet-cpu": "kubelet", "own-cpu": ownPrograms}
	before := map[string]float64{}
	for label, pattern := range programs {
		before[label] = cpuOfPrograms(s, pattern)
	}
	start, last := time.Now(), time.Duration(0)
	pods := createAll(s, n, func(i int) *corev1.Pod { return newPod(name(i), shape.volume(d, nodePort)) })
	if d == floorWithWrites {
		inParallel(s, n, func(i int) error { return m.copyFor(s, pods[i], "") })
	}
	for _, pod := range pods {
		last = max(last, firstInstruction(s, pod).Sub(start))
	}
	figures.Add(figure, last.Seconds())
	for label, pattern := range programs {
		figures.Add(figure+"/"+label, cpuOfPrograms(s, pattern)-before[label])
	}
}
