//go:build cluster

package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func BenchmarkScale500(b *testing.B)   { newScale(b, 500).converge().change().restart() }
func BenchmarkScale1000(b *testing.B)  { newScale(b, 1000).converge().restart() }
func BenchmarkScale5000(b *testing.B)  { newScale(b, 5000).converge().change().restart().freeze() }
func BenchmarkScale10000(b *testing.B) { newScale(b, 10000).converge().restart() }

// scale is a cluster of n pods with listener volumes, among 4n other pods, and n other Services or 5,000 if that is less.
type scale struct {
	*simulation

	b            *testing.B
	size         int
	pods, others []*corev1.Pod
	figures      report.Figures
}

// newScale calls each of prepare before it fills the cluster.
func newScale(b *testing.B, size int, prepare ...func(*simulation)) *scale {
	n := shrunk(size)
	s, elsewhere := &scale{simulation: simulate(b, n), b: b, size: size, figures: report.Figures{}}, newSpace(b)
	for _, step := range prepare {
		step(s.simulation)
	}
	s.others = createAll(elsewhere, 4*n, func(i int) *corev1.Pod { return s.place(i, plainPod(fmt.Sprint("other-", i))) })
	createAll(elsewhere, min(n, 5000), func(i int) *corev1.Service { return newService(fmt.Sprint("other-", i), corev1.ServiceTypeClusterIP) })
	s.pods = createAll(s.Space, n, s.listenerPod)
	s.awaitClaims(n, func(*corev1.PersistentVolumeClaim) bool { return true })
	return s
}

func (s *scale) add(name string, sample float64) {
	s.figures.Add(fmt.Sprintf("scale/%d/%s", s.size, name), sample)
}

// converge starts the controller on pods that all wait for it, so that the time to create them does not count.
// The time is nearly all the API server's. Kubernetes 1.34 counts all cluster IPs whenever it assigns one (in ipallocator.Used),
// so its work grows with the square of the number of Services. That keeps the larger sizes out of the short run.
func (s *scale) converge() *scale {
	var start time.Time
	apiBefore := cpuOfPrograms(s.Space, apiPrograms)
	ready := s.awaitReady(len(s.pods), func() {
		start = time.Now()
		s.controller.start()
	})
	s.add("converge/time", ready.Sub(start).Seconds())
	s.add("converge/cpu", s.controller.cpu())
	s.add("converge/api-cpu", cpuOfPrograms(s.Space, apiPrograms)-apiBefore)
	s.awaitClaims(len(s.pods), isBound)
	settled, _ := s.controller.settle()
	s.add("converge/reconciles", settled.reconciles()/float64(len(s.pods)))
	inParallel(s.Space, len(s.pods), func(i int) error { return s.run(i, s.pods[i]) })
	m, _ := s.controller.settle()
	s.add("memory", s.controller.peak())
	s.add("heap", m.sum("go_gc_heap_live_bytes")/(1<<20))
	record(s.b, s.figures)
	return s
}

// change measures the controller's work for single changes.
func (s *scale) change() *scale {
	label := func(object client.Object) error {
		return s.Client.Patch(s.b.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"changed": "true"}}}`)))
	}
	for _, kind := range []struct {
		name   string
		change func(i int) error
	}{
		{"pod", func(i int) error { return label(s.pods[i]) }},
		{"service", func(i int) error { return label(testcluster.Get[corev1.Service](s.Space, s.pods[i].Name+"-listener")) }},
		{"node", func(i int) error {
			return s.patchStatus(s.nodes[i], fmt.Sprintf(`{"addresses": [{"type": "InternalIP", "address": "198.18.32.%d"}]}`, 1+i))
		}},
		{"heartbeat", func(i int) error {
			return s.patchStatus(s.nodes[i], fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}`, time.Now().Format(time.RFC3339)))
		}},
		{"other-pod", func(i int) error { return s.run(i, s.others[i]) }},
	} {
		n := shrunk(21)
		before, _ := s.controller.settle()
		for i := range n {
			cpu := s.controller.cpu()
			require.NoError(s.b, kind.change(i))
			time.Sleep(50 * time.Millisecond) // A scrape would tell when the work is done, but costs more than the work.
			s.add("change/"+kind.name+"/cpu", s.controller.cpu()-cpu)
		}
		after, _ := s.controller.settle()
		s.add("change/"+kind.name+"/reconciles", (after.reconciles()-before.reconciles())/float64(n))
	}
	record(s.b, s.figures)
	return s
}

// prober returns a namespace, and a function that times a new pod there until it has its address.
func (s *scale) prober() (*testcluster.Space, func(i int) float64) {
	probes := newSpace(s.b)
	entries := newWatcher(probes, &v1alpha1.PodListeners{}, &v1alpha1.PodListenersList{})
	return probes, func(i int) float64 {
		pod, start := s.listenerPod(i), time.Now()
		probes.Create(pod)
		return entries.next(func(p *v1alpha1.PodListeners) bool {
			return p.Name == v1alpha1.PodListenersName(pod.UID) && hasEntry(p)
		}).at.Sub(start).Seconds()
	}
}

// freeze times a pod that arrives as the leader of two replicas freezes.
func (s *scale) freeze() {
	_, probe := s.prober()
	s.controller.stop()
	leader, standby := s.controller.replica("127.0.0.1:8090"), s.controller.replica("127.0.0.1:8091")
	leader.start()
	standby.launch()
	for i := range shrunk(5) {
		standby.awaitStandingBy()
		leader.settle()
		require.NoError(s.b, leader.cmd.Process.Signal(syscall.SIGSTOP))
		s.add("probe/frozen", probe(i))
		require.NoError(s.b, leader.cmd.Process.Signal(syscall.SIGCONT))
		leader, standby = standby, leader
	}
	record(s.b, s.figures)
}

// restart counts writes at rest and across restarts, and times a pod that arrives as the controller begins its
// pass over everything. The figure for memory is the highest peak, so it covers these restarts too.
func (s *scale) restart() *scale {
	probes, probe := s.prober()
	const samples = 5
	s.add("writes/rest", count(callsDuring(s.b, func() { time.Sleep(10 * time.Second) }), testcluster.Call.IsWrite))
	calls := callsDuring(s.b, func() {
		for i := range samples {
			s.add("probe/rest", probe(2*i))
			s.controller.settle()
			s.add("memory", s.controller.peak())
			s.controller.stop()

			start := time.Now()
			s.controller.start()
			filled := time.Now()
			s.add("probe/resync", probe(2*i+1))
			done := s.controller.scrape().reconciles()
			all, idle := s.controller.settle()
			s.add("probe/overtaken", all.reconciles()-done)
			s.add("restart/fill", filled.Sub(start).Seconds())
			s.add("restart/resync", idle.Sub(filled).Seconds())
			s.add("memory", s.controller.peak())
		}
	})
	s.add("writes/restart", count(calls, func(c testcluster.Call) bool {
		if c.Resource() == "persistentvolumes" {
			return c.IsWrite() && testcluster.Get[corev1.PersistentVolume](s.Space, c.ObjectRef.Name).Spec.ClaimRef.Namespace != probes.Name
		}
		return c.IsWrite() && c.ObjectRef.Namespace != probes.Name
	}))
	record(s.b, s.figures)
	return s
}
