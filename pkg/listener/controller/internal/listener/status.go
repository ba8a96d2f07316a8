package listener

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func (r *reconciler) writeStatus(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, status v1alpha1.ListenerStatus) error {
	if hasStatus(l, status) {
		return nil
	}
	c := write.Change{Object: l, Aspect: "the status of", Verb: write.Changed, Fields: []string{"status"}}
	c.Reason = statusReason(l.Status, status)
	l.Status = *status.DeepCopy()
	status.Conditions = write.WithoutTransitionTimes(status.Conditions)
	content := manifest.DigestOf(v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{UID: l.UID}, Status: status})
	return r.write.Send(result, c, content, func() error {
		return write.CheckEffect(l, func() error { return r.write.Client.Status().Update(ctx, l) })
	})
}

// awaitsScheduler reports whether the first status of an inline volume's Listener should wait for its pod to get a node. That
// usually takes a moment, and the status would then be written again.
func (r *reconciler) awaitsScheduler(result *loop.Result, l *v1alpha1.Listener, observed exposure.Observed, problem *explain.Problem) bool {
	const state, patience = "unscheduled", 5 * time.Second
	isNew := len(l.Status.Conditions) == 0 && slices.ContainsFunc(l.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == explain.KindPod })
	if isNew && problem != nil && problem.Reason == v1alpha1.ReasonWaitingForPods && len(observed.Starting) == 0 {
		return !r.timers.Lasted(result, l.UID, state, patience)
	}
	r.timers.Reset(l.UID, state)
	return false
}

// hasStatus reports whether a Listener's status is already the wanted one.
func hasStatus(l *v1alpha1.Listener, want v1alpha1.ListenerStatus) bool {
	// DeepEqual treats an empty list and a missing one as equal, but Stackable's ZooKeeper operator does not. So a
	// status without ingressAddresses is always written.
	return equality.Semantic.DeepEqual(want, l.Status) && l.Status.IngressAddresses != nil
}

// statusReason says for the log what is new in a Listener's status.
func statusReason(before, after v1alpha1.ListenerStatus) string {
	mounted := func(s v1alpha1.ListenerStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionMounted)
	}
	var news []string
	if !equality.Semantic.DeepEqual(before.IngressAddresses, after.IngressAddresses) {
		news = append(news, fmt.Sprintf("its addresses were %s, and are now %s", exposure.Describe(before.IngressAddresses), exposure.Describe(after.IngressAddresses)))
	}
	if mounted(before) && !mounted(after) {
		news = append(news, "no pod mounts it any more")
	} else if mounted(after) && !mounted(before) {
		news = append(news, "a pod mounts it")
	}
	if !slices.Equal(before.Warnings, after.Warnings) {
		news = append(news, "its warnings have changed")
	}
	if p := after.Problem; p != nil {
		return strings.Join(append(news, p.Reason+": "+p.Cause), "; ")
	}
	return strings.Join(append(news, "it is ready"), "; ")
}
