//go:build cluster

package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/report"
)

// BenchmarkChurn has 3,000 pods arrive at once, and then leave. Only the pods are deleted: the rest must follow.
func BenchmarkChurn(b *testing.B) {
	n := shrunk(3000)
	s, figures := simulate(b, n), report.Figures{}
	s.controller.start()

	var pods []*corev1.Pod
	var start time.Time
	ready := s.awaitReady(n, func() {
		start = time.Now()
		pods = createAll(s.Space, n, s.listenerPod)
	})
	figures.Add("churn/arrive", ready.Sub(start).Seconds())
	s.awaitClaims(n, isBound)

	start = time.Now()
	inParallel(s.Space, n, func(i int) error { return s.Client.Delete(b.Context(), pods[i], client.GracePeriodSeconds(0)) })
	// If this runs out, the count below says what is left.
	_ = wait.PollUntilContextTimeout(b.Context(), time.Second, patience, true, func(context.Context) (bool, error) { return !anythingLeft(s.Space), nil })
	figures.Add("churn/leave", time.Since(start).Seconds())

	s.controller.settle() // It fails if the process has ended.
	left := 0
	for _, list := range []client.ObjectList{&corev1.PersistentVolumeList{}, &v1alpha1.ListenerList{}, &corev1.ServiceList{}, &v1alpha1.PodListenersList{}} {
		require.NoError(b, s.Client.List(b.Context(), list, client.InNamespace(s.Name)))
		left += meta.LenList(list)
	}
	figures.Add("churn/left", float64(left))
	figures.Add("churn/memory", s.controller.peak())
	figures.Add("churn/limit", s.controller.limit())
	record(b, figures)
}
