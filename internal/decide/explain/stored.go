package explain

import (
	"cmp"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file stores problems in API objects and reads them back. Each is stored twice: as a message for people, and
// as data for programs such as "kubectl listener".

// Condition returns the Ready condition for a problem, or for none.
func Condition(p *Problem, readyMessage string, generation int64, now metav1.Time) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady, Message: readyMessage,
		ObservedGeneration: generation, LastTransitionTime: now,
	}
	if p != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, p.Reason, p.Message()
	}
	return c
}

// ForListener returns the problem as the status of a Listener or ListenerGroup holds it.
func (p *Problem) ForListener() *v1alpha1.Problem {
	if p == nil {
		return nil
	}
	return &v1alpha1.Problem{Reason: p.Reason, Cause: p.Cause, Fix: p.Fix, Object: p.Object, NeedsPerson: p.NeedsPerson}
}

// ForPod returns the problem as the status of a PodListeners holds it.
func (p *Problem) ForPod() *v1alpha1.VolumeProblem {
	if p == nil {
		return nil
	}
	return &v1alpha1.VolumeProblem{Problem: *p.ForListener(), Volume: p.Volume, Listener: p.Listener}
}

// AsWarning returns the problem as an item of a Listener's status.warnings.
func (p *Problem) AsWarning() v1alpha1.Warning {
	return v1alpha1.Warning{Reason: p.Reason, Message: p.Message(), Cause: p.Cause, Fix: p.Fix}
}

// EventAnnotations returns the annotations of an Event that reports the problem.
func (p *Problem) EventAnnotations() map[string]string {
	body, _ := json.Marshal(p.ForListener()) // Strings always encode.
	return map[string]string{v1alpha1.AnnotationProblem: string(body)}
}

// FromListener returns the problem in a Listener's status, or nil.
func FromListener(l *v1alpha1.Listener) *Problem {
	ready := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	if stored := l.Status.Problem; stored != nil && stored.Reason == ready.Reason {
		return FromStored(*stored)
	}
	return fromMessage(ready.Reason, ready.Message).At(Listener(l.Name))
}

// FromGroup returns the problem in a ListenerGroup's status, or nil.
func FromGroup(g *v1alpha1.ListenerGroup) *Problem {
	if g.Status.Problem == nil {
		return nil
	}
	return FromStored(*g.Status.Problem)
}

// FromPodListeners returns the problem in the status of a PodListeners, or nil.
func FromPodListeners(object *v1alpha1.PodListeners) *Problem {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	if stored := object.Status.Problem; stored != nil && stored.Reason == ready.Reason {
		return FromStored(stored.Problem).OfVolume(stored.Volume).OfListener(stored.Listener)
	}
	return fromMessage(ready.Reason, ready.Message)
}

// FromWarnings returns the warnings in a Listener's status.
func FromWarnings(l *v1alpha1.Listener) []*Problem {
	var warnings []*Problem
	for _, w := range l.Status.Warnings {
		warnings = append(warnings, &Problem{Reason: w.Reason, Cause: cmp.Or(w.Cause, w.Message), Fix: w.Fix, Object: Listener(l.Name), NeedsPerson: true})
	}
	return warnings
}

// FromEvent returns the problem that one of the controller's Events reports.
func FromEvent(event *corev1.Event) *Problem {
	var stored v1alpha1.Problem
	if json.Unmarshal([]byte(event.Annotations[v1alpha1.AnnotationProblem]), &stored) != nil {
		return fromMessage(event.Reason, event.Message)
	}
	return FromStored(stored)
}

// FromStored returns a problem that a status holds.
func FromStored(p v1alpha1.Problem) *Problem {
	return &Problem{Reason: p.Reason, Cause: p.Cause, Fix: p.Fix, Object: p.Object, NeedsPerson: p.NeedsPerson}
}

// fromMessage reads a problem that was stored without its data, as the first release did. The message stays whole, and
// the reason tells whether the problem usually ends by itself. The controller adds the data at its next reconcile.
func fromMessage(reason, message string) *Problem {
	waits := strings.HasPrefix(reason, "Waiting") || reason == v1alpha1.ReasonPodTerminating
	return &Problem{Reason: reason, Cause: message, NeedsPerson: !waits}
}

// ReadyReason returns the reason of the condition Ready, or "Unknown".
func ReadyReason(conditions []metav1.Condition) string {
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return "Unknown"
}

// IsReconciled reports whether an object's conditions are those of its current spec.
func IsReconciled(conditions []metav1.Condition, generation int64) bool {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.ObservedGeneration == generation
}
