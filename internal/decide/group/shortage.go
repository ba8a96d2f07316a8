package group

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file explains a group that selects some Listeners, and has fewer members than minMembers.

// StatefulSet is what decides whether a StatefulSet will bring more members.
type StatefulSet struct {
	Name     string
	Ordered  bool // whether its podManagementPolicy is OrderedReady
	Replicas int
	Pods     int // how many exist
}

func shortage(g *v1alpha1.ListenerGroup, c Census) *explain.Problem {
	sets := slices.SortedFunc(slices.Values(c.Sets), func(a, b StatefulSet) int { return cmp.Compare(a.Name, b.Name) })
	// Without a last list to start from, the pods that exist wait for good, unless they are enough by themselves.
	waitsForMorePods := len(c.Remaining) == 0 && len(c.Members)+len(c.Pending) < minMembers(g)
	if i := slices.IndexFunc(sets, func(s StatefulSet) bool { return s.Ordered && s.Pods < s.Replicas }); i >= 0 && waitsForMorePods {
		return explain.Broken(v1alpha1.ReasonMembersWaitForEachOther, explain.Object{Kind: explain.KindStatefulSet, Name: sets[i].Name},
			"a pod of StatefulSet %q waits for %d members, and with podManagementPolicy: OrderedReady the next pod is made only once that one is ready", sets[i].Name, minMembers(g)).
			WithFix("lower spec.minMembers to 1, or set podManagementPolicy: Parallel, for which you must delete the StatefulSet and create it again")
	}

	cause := fmt.Sprintf("only %d of the %d members that it needs have an address", len(c.Members), minMembers(g))
	fix := "start more pods, or lower spec.minMembers"
	if len(sets) == 1 && waitsForMorePods && sets[0].Replicas < minMembers(g) {
		cause += fmt.Sprintf(", and StatefulSet %q asks for only %d replicas", sets[0].Name, sets[0].Replicas)
	}
	if len(c.Pending) > 0 {
		var names []string
		for _, l := range c.Pending {
			names = append(names, l.Name)
		}
		cause += "; these Listeners have none yet: " + explain.List(slices.SortedFunc(slices.Values(names), CompareNames))
		fix = "if this lasts, see why with `kubectl get listeners,pods`, or lower spec.minMembers"
	}
	if len(c.Abandoned) > 0 {
		cause += "; no pod has mounted these for five minutes: " + explain.List(slices.SortedFunc(slices.Values(c.Abandoned), CompareNames))
	}
	return explain.Waiting(v1alpha1.ReasonWaitingForMembers, explain.Group(g.Name), "%s", cause).WithFix("%s", fix)
}
