package group

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/listener-csi/listener-csi/internal/decide/certificate"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// A reader is a pod with a volume that has the option listener-group. This file says what it is given.

// Reading is what a reader gets from its group.
type Reading struct {
	// Members is the group's list. It is empty if there is none, and a running reader then keeps what is still true of its own.
	Members []v1alpha1.GroupMember
	Lists   map[string]v1alpha1.ShapedList
	Roots   string // of the members' certificates
	// Problem says why there is no list, or why it may be out of date. It is nil if the group is yet to be reconciled.
	Problem *explain.Problem
	// Warning is a problem of the group that leaves its members current.
	Warning *explain.Problem
}

// Read returns what a reader gets from the group with a name. g is nil if that does not exist.
func Read(g *v1alpha1.ListenerGroup, namespace, name string) Reading {
	if g == nil {
		return Reading{Problem: explain.Broken(v1alpha1.ReasonGroupNotFound, explain.Group(name), "ListenerGroup %q does not exist in namespace %q", name, namespace).
			WithFix("create it, or correct %s", v1alpha1.OptionListenerGroup)}
	}
	// A Listener that is made again with the same address is no change for a reader, so readers do not get the UIDs.
	members := slices.Clone(g.Status.Members)
	for i := range members {
		members[i].UID = ""
	}
	reading, problem := Reading{Members: members, Lists: Shaped(g.Status.Lists), Roots: g.Status.Roots}, explain.FromGroup(g)
	switch {
	case LeavesMembersCurrent(problem):
		reading.Warning = problem.In("ListenerGroup %q", name)
		return reading
	case problem != nil && problem.Reason == v1alpha1.ReasonWaitingForMembers:
		// The group's own message counts the members. With it, each new member would cause a write for each reader.
		problem.Cause = "too few of its members have an address"
		problem = problem.WithFix("if this lasts, see `kubectl describe listenergroup -n %s %s`, and start more pods or lower minMembers", namespace, name)
	}
	reading.Problem = problem.In("ListenerGroup %q", name)
	return reading
}

// AwaitedList says why a new reader must wait for a shaped list, if it must. needs tells the lists that it is known to use.
// Any reader may use a list through listener.env, and could not tell that members are missing from it.
func AwaitedList(g *v1alpha1.ListenerGroup, needs func(name string) bool) *explain.Problem {
	if !explain.IsReconciled(g.Status.Conditions, g.Generation) { // A list may come in one "kubectl apply" with the pod that uses it.
		for typed := range g.Spec.Lists {
			if needs(userinput.Normalize(typed)) {
				return Readiness(g)
			}
		}
	}
	return ListProblem(g.Status.Lists, func(name string) bool {
		list := g.Status.Lists[name]
		return needs(name) || list.Item != "" && len(list.Items) < len(g.Status.Members)
	}).In("ListenerGroup %q", g.Name)
}

// AwaitsOwnAddress reports whether a reader must wait until the group's list has own, which is the reader's own Listener
// as a member. So a member finds itself in its list, and a change of its address reaches its files in one write.
//
// A reader waits only for a list that is sure to come. That of a short group can take half a minute, which is too long to
// keep a new address from a pod that runs.
func AwaitsOwnAddress(g *v1alpha1.ListenerGroup, own v1alpha1.GroupMember, running bool) bool {
	if i := index(g.Status.Members, own.Name); i >= 0 && equality.Semantic.DeepEqual(g.Status.Members[i], own) {
		return false
	}
	problem := Readiness(g)
	return problem == nil || LeavesMembersCurrent(problem) || !running && (IsShort(problem) || problem.Reason == exposure.ReasonNotReconciled)
}

// AwaitsOwnRoots reports whether a group lists a new reader's own Listener, and has yet to publish the roots of its certificate.
func AwaitsOwnRoots(g *v1alpha1.ListenerGroup, own *v1alpha1.Listener, roots string) bool {
	return Listed(g, own) != nil && certificate.JoinRoots(g.Status.Roots, roots) != g.Status.Roots
}

// OwnAddressMissing explains a reader that has waited in vain for a list with the address of its own Listener.
func OwnAddressMissing(g *v1alpha1.ListenerGroup, listener string) *explain.Problem {
	return explain.Waiting(v1alpha1.ReasonWaitingForMembers, explain.Group(g.Name), "ListenerGroup %q has not published the address of Listener %q yet", g.Name, listener).
		WithFix("if this lasts, see `kubectl describe listenergroup -n %s %s`", g.Namespace, g.Name)
}
