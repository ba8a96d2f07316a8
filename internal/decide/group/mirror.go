package group

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A mirror is a group that repeats the list of another group, its source.

// SourceOf names the source of a mirror. ok is false if the group is no mirror.
func SourceOf(g *v1alpha1.ListenerGroup) (source types.NamespacedName, ok bool) {
	if g.Spec.From == nil {
		return source, false
	}
	return types.NamespacedName{Namespace: userinput.Normalize(g.Spec.From.Namespace), Name: userinput.Normalize(g.Spec.From.Name)}, true
}

// Mirror returns what a mirror takes from its source, and why it is not ready, if it is not. source is nil if it
// does not exist.
func Mirror(g, source *v1alpha1.ListenerGroup) (Publication, *explain.Problem) {
	name, _ := SourceOf(g)
	switch {
	// One message covers both cases, so that a mirror does not tell which groups another namespace has.
	case source == nil || !isSharedWith(source, g.Namespace):
		return Publication{}, explain.Broken(v1alpha1.ReasonNotShared, explain.Group(g.Name),
			"ListenerGroup %q in namespace %q does not exist, or is not shared with namespace %q", name.Name, name.Namespace, g.Namespace).
			WithFix("check spec.from, and ask the owner of that group to add %q to its spec.shareWith, which a mirror cannot have", g.Namespace)
	case source.Spec.From != nil:
		return Publication{}, explain.Broken(v1alpha1.ReasonInvalidGroup, explain.Group(g.Name), "ListenerGroup %q is a mirror itself", name.Name).
			WithFix("in spec.from, name the group that has the selector")
	}
	problem := explain.FromGroup(source)
	if LeavesMembersCurrent(problem) {
		problem = nil
	}
	if problem == nil && len(source.Status.Members) == 0 {
		problem = explain.Waiting(v1alpha1.ReasonWaitingForMembers, explain.Object{}, "it has not published its members yet").WithFix("wait for it")
	}
	return Published(source), problem.In("ListenerGroup %q in namespace %q", name.Name, name.Namespace).At(explain.Group(g.Name))
}

// IsCutOff reports whether a problem from Mirror means that a group has no right to a list.
func IsCutOff(g *v1alpha1.ListenerGroup, problem *explain.Problem) bool {
	return g.Spec.From != nil && problem != nil && (problem.Reason == v1alpha1.ReasonNotShared || problem.Reason == v1alpha1.ReasonInvalidGroup)
}

// isSharedWith accepts several namespaces in one item of shareWith, as in ["shop, billing"].
func isSharedWith(g *v1alpha1.ListenerGroup, namespace string) bool {
	shared := strings.ReplaceAll(userinput.Normalize(strings.Join(g.Spec.ShareWith, ",")), ",", " ")
	return g.Namespace == namespace || slices.Contains(strings.Fields(shared), namespace)
}
