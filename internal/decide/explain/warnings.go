package explain

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Warnings collects an object's warnings. An object has at most one problem, but may have many warnings.
type Warnings []*Problem

// Add adds those warnings that are not nil.
func (w *Warnings) Add(warnings ...*Problem) {
	for _, found := range warnings {
		if found != nil {
			*w = append(*w, found)
		}
	}
}

// ReadyReason returns the reason of the condition Ready, or "Unknown".
func ReadyReason(conditions []metav1.Condition) string {
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return "Unknown"
}
