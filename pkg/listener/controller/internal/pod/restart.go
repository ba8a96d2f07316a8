package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	// turnCheck is how often the controller checks whether it is a waiting pod's turn to be evicted.
	turnCheck = time.Second
	// turnPatience limits the wait for the replacement of the pod that was evicted last. The replacement may be unable
	// to get ready while other pods still advertise old addresses.
	turnPatience = 5 * time.Minute
)

const reasonRestartBlocked = "RestartBlocked"

var evictions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "listener_csi_evictions_total", Help: "Pods evicted because of on-address-change: Restart.",
}, []string{"pod_namespace"})

// recreators are the kinds of owner that replace an evicted pod. A Job is not one: it counts a failure.
var recreators = []string{"StatefulSet", "ReplicaSet", "DaemonSet", "ReplicationController"}

// restarts remembers the last eviction of each workload.
type restarts struct {
	turn    sync.Mutex          // held from checking a workload's other pods until the eviction is in history
	history *utilcache.Expiring // podstate.Workload → restartHistory
}

// restartHistory tells whether the pod that was evicted last has been replaced.
type restartHistory struct {
	evictedAt time.Time
	// podsAtEviction are the workload's pods at evictedAt. Any other pod is a replacement. Creation times cannot show that,
	// because they are in whole seconds.
	podsAtEviction []types.UID
}

// restartIfAsked evicts a pod that has lost for good an address which it started with, if its volume asks for that.
func (r *reconciler) restartIfAsked(ctx context.Context, result *loop.Result, pod *corev1.Pod, mounts []*mount) error {
	// Evict only if every volume is current and none is broken, because the replacement pod might not start otherwise.
	i := slices.IndexFunc(mounts, func(m *mount) bool { return m.entry != nil && m.volume.Restart && volume.Outdated(*m.entry) })
	if i < 0 || slices.ContainsFunc(mounts, func(m *mount) bool { return !m.isCurrent() || m.problem.IsBroken() }) {
		return nil
	}
	entry := mounts[i].entry
	if left := volume.GoneForGood - time.Since(entry.ChangedAt.Time); left > 0 {
		result.ComeBackIn(left)
		return nil
	}
	if obstacle := r.restartObstacle(pod); obstacle != nil {
		r.events.Warn(result, pod, obstacle)
		return nil
	}
	r.restarts.turn.Lock()
	defer r.restarts.turn.Unlock()
	workload := podstate.Workload(pod)
	remembered, _ := r.restarts.history.Get(workload)
	history, _ := remembered.(restartHistory)
	peers := r.store.Pods.By(store.ByWorkload, workload)
	if mustWait(pod, peers, history, entry.ChangedAt, time.Now()) {
		result.ComeBackIn(turnCheck)
		return nil
	}
	stored, err := r.restartCount(ctx, pod)
	if err != nil {
		return err
	}
	count, allowed := volume.ParseRestarts(stored.Data).Including(pod.CreationTimestamp.Time, entry.ChangedAt.Time, time.Now())
	if !allowed {
		r.events.Warn(result, pod, explain.Broken(reasonRestartBlocked, explain.Pod(pod.Name),
			"not evicted for its new address, because %d restarts in a row each ended in another one", volume.RestartRounds).
			WithFix("give it an address that does not depend on the pod, then restart it yourself"))
		return nil
	}
	// The round is counted first, so that a leader which dies in between leaves no eviction uncounted.
	if err := r.saveRestarts(ctx, result, stored, count); err != nil {
		return err
	}
	reason := fmt.Sprintf("volume %q asks for a restart, and its address changed from %s to %s",
		mounts[i].name, exposure.Describe(entry.StartedWith), exposure.Describe(entry.IngressAddresses))
	if accepted, err := r.evict(ctx, result, pod, reason); !accepted {
		return err
	}
	history.evictedAt, history.podsAtEviction = time.Now(), nil
	for _, peer := range peers {
		history.podsAtEviction = append(history.podsAtEviction, peer.UID)
	}
	r.restarts.history.Set(workload, history, turnPatience)
	evictions.WithLabelValues(pod.Namespace).Inc()
	r.events.Eventf(pod, corev1.EventTypeNormal, "Restarting", "evicted, because the address of volume %q changed and it asks for a restart", mounts[i].name)
	count.LastEviction = time.Now()
	return r.saveRestarts(ctx, result, stored, count)
}

// restartObstacle explains why a pod would not come back after an eviction.
func (r *reconciler) restartObstacle(pod *corev1.Pod) *explain.Problem {
	if owner := metav1.GetControllerOf(pod); owner == nil || !slices.Contains(recreators, owner.Kind) {
		return explain.Broken(reasonRestartBlocked, explain.Pod(pod.Name),
			"not evicted for its new address, because no StatefulSet, Deployment or DaemonSet would make it again").WithFix("restart it yourself")
	}
	// kubelet needs the plugin to finish the deletion, and again to mount the replacement's volume.
	if _, running := r.pluginStart(pod.Spec.NodeName); !running {
		return explain.Broken(reasonRestartBlocked, explain.Node(pod.Spec.NodeName),
			"not evicted for its new address yet, because the driver %s is not running on node %s, and the pod could not come back",
			v1alpha1.DriverName, pod.Spec.NodeName).WithFix("see DaemonSet listener-csi-node")
	}
	return nil
}

// mustWait reports whether the eviction of next must wait, because another pod of its workload is still being replaced.
// changedAt is when the address of next changed.
//
// The answer comes mostly from the pods themselves, so a new leader reaches it too. history covers the two moments in
// which the pods do not show a replacement in progress: before the cache shows the eviction, and after the evicted pod
// has gone but before its replacement is created.
func mustWait(next *corev1.Pod, pods []*corev1.Pod, history restartHistory, changedAt *metav1.Time, now time.Time) bool {
	recent := func(t time.Time) bool { return now.Sub(t) < turnPatience }
	replaced := !recent(history.evictedAt)
	for _, pod := range pods {
		born := pod.CreationTimestamp
		switch {
		case podstate.Finished(pod):
		case pod.DeletionTimestamp != nil:
			if recent(pod.DeletionTimestamp.Time) {
				return true
			}
		case !slices.Contains(history.podsAtEviction, pod.UID) && (podstate.Ready(pod) || pod.UID == next.UID):
			replaced = true
		case !podstate.Ready(pod) && changedAt.Before(&born) && recent(born.Time):
			return true
		}
	}
	return !replaced
}

// evict reports whether the API server has accepted the eviction. If it has not, the reconcile is repeated.
func (r *reconciler) evict(ctx context.Context, result *loop.Result, pod *corev1.Pod, reason string) (bool, error) {
	c := write.Change{Object: pod, Aspect: "the eviction of", Verb: write.Evicted, Reason: reason}
	err := r.write.Send(result, c, manifest.DigestOf(pod.UID), func() error {
		return r.write.Client.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		})
	})
	var failure *write.Failure
	if errors.As(err, &failure) && (apierrors.IsTooManyRequests(err) || write.IsRefusal(err)) {
		r.events.Warn(result, pod, explain.Broken(reasonRestartBlocked, explain.Pod(pod.Name),
			"its eviction for the new address is refused for now, and will be tried again: %v", failure.Unwrap()).
			WithFix("if this lasts, see the disruption budget or policy that refuses it"))
		return false, nil
	}
	return err == nil, err
}
