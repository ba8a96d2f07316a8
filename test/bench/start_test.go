//go:build cluster

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// startRounds must be many, since kubelet's own timers spread the samples over a fifth of their size.
// Even so, the 95th percentile rests on the few slowest, and is noisy.
const startRounds = 41

// BenchmarkStartInline times single pods with an inline volume, from their creation to their first instruction.
func BenchmarkStartInline(b *testing.B) {
	s := onRealNodes(b)
	clock, figures := newStopwatch(s), report.Figures{}
	for round := range shrunk(startRounds) {
		startPods(clock, inline, round, figures)
		empty(s)
	}
	for _, d := range drivers {
		figures.Add("start/failed-mounts/inline/"+d.label, failedMounts(s, d))
	}
	record(b, figures)
}

// BenchmarkStartClaims does the same for a generic ephemeral volume, and for a StatefulSet's first start and restart.
func BenchmarkStartClaims(b *testing.B) {
	s := onRealNodes(b)
	clock, figures := newStopwatch(s), report.Figures{}
	for round := range shrunk(startRounds) {
		startPods(clock, ephemeral, round, figures)
		for _, d := range shuffled(drivers...) {
			set := d.statefulSet(fmt.Sprintf("%s-set-%d", d.label, round))
			figures.Add("start/first/"+d.label, clock.time(set.Name+"-0", func() { s.Create(set) }))
		}
		for _, d := range shuffled(drivers...) {
			pod := s.AwaitPod(fmt.Sprintf("%s-set-%d-0", d.label, round))
			figures.Add("start/restart/"+d.label, clock.time(pod.Name, func() { s.Delete(pod) }))
		}
		empty(s)
	}
	for _, d := range drivers {
		figures.Add("start/failed-mounts/claims/"+d.label, failedMounts(s, d))
	}
	record(b, figures)
}

// startPods times one pod of each driver.
func startPods(clock stopwatch, shape shape, round int, figures report.Figures) {
	for _, d := range shuffled(drivers...) {
		pod := newPod(fmt.Sprintf("%s-%s-%d", d.label, shape.label, round), shape.volume(d, nodePort))
		figures.Add("start/"+shape.label+"/"+d.label, clock.time(pod.Name, func() { clock.pods.s.Create(pod) }))
	}
}

// stopwatch times pods from the moment that a watch shows them, since creationTimestamp has whole seconds only.
type stopwatch struct {
	pods  *watcher[*corev1.Pod]
	timed map[types.UID]bool
}

func newStopwatch(s *testcluster.Space) stopwatch {
	return stopwatch{newWatcher(s, &corev1.Pod{}, &corev1.PodList{}), map[types.UID]bool{}}
}

// time returns the seconds to the first instruction of the pod that cause brings about.
func (w stopwatch) time(name string, cause func()) float64 {
	// kubelet looks for volumes every 100 ms, and a sample must not fall into step with that.
	time.Sleep(100*time.Millisecond + rand.N(100*time.Millisecond))
	cause()
	created := w.pods.next(func(pod *corev1.Pod) bool { return pod.Name == name && !w.timed[pod.UID] })
	w.timed[created.object.UID] = true
	return firstInstruction(w.pods.s, created.object).Sub(created.at).Seconds()
}

// failedMounts counts the pods of a driver that have had a FailedMount Event.
func failedMounts(s *testcluster.Space, d driver) float64 {
	var events corev1.EventList
	require.NoError(s.T, s.Client.List(s.T.Context(), &events, client.InNamespace(s.Name), client.MatchingFields{"reason": "FailedMount"}))
	pods := map[types.UID]bool{}
	for _, event := range events.Items {
		if strings.HasPrefix(event.InvolvedObject.Name, d.label+"-") {
			pods[event.InvolvedObject.UID] = true
		}
	}
	return float64(len(pods))
}
