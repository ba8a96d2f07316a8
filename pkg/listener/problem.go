// Package listener decides which objects and which status should exist for a Listener and for a listener volume.
// It is pure: the controller reads, calls it, and writes the difference.
package listener

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Limits, each far above real use. They keep every object that we write well under the API server's own limit.
const (
	maxPorts         = 100
	maxAddresses     = 1000
	maxEndpoints     = 20_000 // addresses times ports
	maxOverrideBytes = 64 << 10
	maxOptionBytes   = 4 << 10
)

// Problem says why something is not ready, in words for the user: the cause, then the fix.
type Problem struct {
	Reason  string
	Message string
}

// Problemf makes a Problem.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...))}
}

// Stalled reports whether a person must act. Otherwise we wait for something that usually comes by itself.
func (p *Problem) Stalled() bool {
	return p != nil && !strings.HasPrefix(p.Reason, "Waiting") && p.Reason != v1alpha1.ReasonPodTerminating
}

// ClassNotFound explains a class name that is not among those that exist.
func ClassNotFound(name string, existing []string) *Problem {
	have := "the cluster has none, so create one or install with a preset"
	if len(existing) > 0 {
		have = "the cluster has " + list(slices.Sorted(slices.Values(existing)))
	}
	if name == "" {
		return Problemf(v1alpha1.ReasonClassNotFound, "spec.className is not set; %s", have)
	}
	return Problemf(v1alpha1.ReasonClassNotFound, "ListenerClass %.253q does not exist; %s", name, have)
}

// condition turns the absence or presence of a problem into the Ready condition.
func condition(problem *Problem, readyMessage string, generation int64, now metav1.Time) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady, Message: readyMessage,
		ObservedGeneration: generation, LastTransitionTime: now,
	}
	if problem != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	return c
}

// list joins names for a message, and cuts a long list short.
func list(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// clean undoes the spaces and capitals that people type into a name, which Kubernetes never allows there.
func clean(text string) string {
	return strings.ToLower(strings.TrimSpace(text))
}
