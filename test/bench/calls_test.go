//go:build cluster

package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// BenchmarkCalls counts the API calls for one new volume by class. The report takes the higher of the two shapes,
// and gives the writes for an inline volume a row of their own.
func BenchmarkCalls(b *testing.B) {
	s := onRealNodes(b)
	s.Create(newPod("warm-up", ours.inline(nodePort))) // The controller's own start is over once it has served a pod.
	s.AwaitPod("warm-up")
	s.AwaitListener("warm-up-listener", v1alpha1.ReasonReady)
	figures := report.Figures{}
	for _, shape := range []shape{inline, ephemeral} {
		calls := callsDuring(b, func() {
			s.Create(newPod(shape.label, shape.volume(ours, nodePort)))
			s.AwaitPod(shape.label)
			s.AwaitListener(shape.label+"-listener", v1alpha1.ReasonReady)
			time.Sleep(2 * time.Second) // for any that come late
		})
		figures.Add("calls/writes", count(calls, testcluster.Call.IsWrite))
		figures.Add("calls/writes/"+shape.label, count(calls, testcluster.Call.IsWrite))
		figures.Add("calls/reads", count(calls, func(c testcluster.Call) bool { return !c.IsWrite() }))
		figures.Add("calls/node", count(calls, func(c testcluster.Call) bool { return c.Account() == "listener-csi-node" }))
	}
	record(b, figures)
	empty(s)
}

// callsDuring returns the calls that listener-csi makes while do runs, aside from Events, leases and standing watches.
func callsDuring(b *testing.B, do func()) []testcluster.Call {
	soFar := func() []testcluster.Call {
		calls, err := testcluster.Calls(func(c testcluster.Call) bool { return !c.IsRoutine() && c.Verb != "watch" })
		require.NoError(b, err)
		require.NotEmpty(b, calls, "the audit log does not see the controller")
		return calls
	}
	before := len(soFar())
	do()
	return soFar()[before:]
}

func count(calls []testcluster.Call, matches func(testcluster.Call) bool) (n float64) {
	for _, call := range calls {
		if matches(call) {
			n++
		}
	}
	return n
}
