// Package group decides about a ListenerGroup: which Listeners are its members, which list it publishes, what its
// ConfigMap holds, and what a pod that reads it is given.
package group

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Selector tells the Listeners that a group selects.
type Selector struct {
	labels labels.Selector
	class  string
}

// SelectorOf returns a group's selector. That of a mirror selects nothing, and so does one that is invalid.
func SelectorOf(g *v1alpha1.ListenerGroup) (Selector, *explain.Problem) {
	selector, err := metav1.LabelSelectorAsSelector(g.Spec.Selector)
	if err != nil {
		return Selector{labels: labels.Nothing()}, explain.Broken(v1alpha1.ReasonInvalidGroup, explain.Group(g.Name), "spec.selector is not valid: %v", err).
			WithFix("correct it; the operators are In, NotIn, Exists and DoesNotExist")
	}
	return Selector{selector, userinput.Normalize(g.Spec.ClassName)}, nil
}

// Selects reports whether a Listener of the group's namespace has the right labels and class.
func (s Selector) Selects(l *v1alpha1.Listener) bool {
	return s.matchesLabels(l) && (s.class == "" || s.class == exposure.ClassName(l))
}

func (s Selector) matchesLabels(l *v1alpha1.Listener) bool {
	return l.DeletionTimestamp == nil && s.labels.Matches(labels.Set(l.Labels))
}

func minMembers(g *v1alpha1.ListenerGroup) int {
	return int(ptr.Deref(g.Spec.MinMembers, 1))
}

// Listed returns a Listener as a group's published list has it, or nil. An earlier Listener of its name does not count.
func Listed(g *v1alpha1.ListenerGroup, l *v1alpha1.Listener) *v1alpha1.GroupMember {
	if i := slices.IndexFunc(g.Status.Members, func(m v1alpha1.GroupMember) bool { return m.UID == l.UID }); i >= 0 {
		return &g.Status.Members[i]
	}
	return nil
}

func index(members []v1alpha1.GroupMember, name string) int {
	return slices.IndexFunc(members, func(m v1alpha1.GroupMember) bool { return m.Name == name })
}

// CompareNames orders names as people count, with db-2 before db-10.
func CompareNames(a, b string) int {
	for restA, restB := a, b; restA != "" && restB != ""; {
		var wordA, wordB string
		wordA, restA = cutWord(restA)
		wordB, restB = cutWord(restB)
		if isDigit(rune(wordA[0])) && isDigit(rune(wordB[0])) {
			wordA, wordB = strings.TrimLeft(wordA, "0"), strings.TrimLeft(wordB, "0")
			if len(wordA) != len(wordB) {
				return cmp.Compare(len(wordA), len(wordB))
			}
		}
		if order := cmp.Or(cmp.Compare(wordA, wordB), cmp.Compare(min(len(restA), 1), min(len(restB), 1))); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}

// cutWord splits off a whole number, or else one character.
func cutWord(text string) (word, rest string) {
	end := max(len(text)-len(strings.TrimLeftFunc(text, isDigit)), 1)
	return text[:end], text[end:]
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// Publication is what a group publishes.
type Publication struct {
	Members []v1alpha1.GroupMember
	Lists   map[string]v1alpha1.PublishedList
	Roots   string // of their certificates
}

// ListProblem returns the first problem of the shaped lists.
func (p Publication) ListProblem() *explain.Problem {
	return ListProblem(p.Lists, func(string) bool { return true })
}

// Published returns what a group has published.
func Published(g *v1alpha1.ListenerGroup) Publication {
	return Publication{Members: g.Status.Members, Lists: g.Status.Lists, Roots: g.Status.Roots}
}

// Status returns the status of a group that has a problem, which may be nil.
func Status(g *v1alpha1.ListenerGroup, p Publication, problem *explain.Problem, now metav1.Time) v1alpha1.ListenerGroupStatus {
	status := v1alpha1.ListenerGroupStatus{
		Members: p.Members, Lists: p.Lists, Roots: p.Roots, MemberCount: int32(len(p.Members)), //nolint:gosec // There are at most maxMembers.
		Problem: problem.ForListener(), Conditions: slices.Clone(g.Status.Conditions),
	}
	meta.SetStatusCondition(&status.Conditions, explain.Condition(problem, "the members are published", g.Generation, now))
	return status
}

// Readiness reads from a group's status why it is not ready. It returns nil if it is.
func Readiness(g *v1alpha1.ListenerGroup) *explain.Problem {
	if !explain.IsReconciled(g.Status.Conditions, g.Generation) {
		return explain.Waiting(exposure.ReasonNotReconciled, explain.Group(g.Name), "the controller has not seen the current spec of ListenerGroup %q", g.Name).
			WithFix(exposure.CheckController)
	}
	return explain.FromGroup(g)
}

// LeavesMembersCurrent reports whether a group's problem concerns only its ConfigMap or a shaped list.
func LeavesMembersCurrent(problem *explain.Problem) bool {
	return problem != nil && (problem.Object.Kind == explain.KindConfigMap || problem.Reason == v1alpha1.ReasonInvalidTemplate)
}
