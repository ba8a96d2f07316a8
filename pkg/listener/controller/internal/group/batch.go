package group

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	decide "github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Each change to a group's list costs a write for each pod that reads it. So changes that come together, as after an
// edit to the members' class, are collected in a batch and published together.
const (
	// batchQuiet is how long the list must have stood still before it is published.
	batchQuiet = 100 * time.Millisecond
	// batchLongest limits the wait while the list keeps changing.
	batchLongest = 2 * time.Second
)

// batches holds the batch of each group whose list is about to change.
type batches struct {
	open *utilcache.Expiring // types.UID → batch
}

type batch struct {
	content           manifest.Digest
	began, lastChange time.Time
}

// isDue reports whether a group's new list and problem should be published now. If not, the reconcile is repeated.
func (b batches) isDue(result *loop.Result, g *v1alpha1.ListenerGroup, members []v1alpha1.GroupMember, problem *explain.Problem) bool {
	unchanged := equality.Semantic.DeepEqual(members, g.Status.Members) && decide.IsShort(problem) == decide.IsShort(explain.FromGroup(g))
	// No reader runs before the first list, and the source of a mirror has collected its changes already.
	if unchanged || len(g.Status.Members) == 0 || g.Spec.From != nil {
		b.open.Delete(g.UID)
		return true
	}
	remembered, _ := b.open.Get(g.UID)
	current, isOpen := remembered.(batch)
	if !isOpen {
		current.began = time.Now()
	}
	if content := manifest.DigestOf(members); content != current.content {
		current.content, current.lastChange = content, time.Now()
	}
	wait := min(batchQuiet-time.Since(current.lastChange), batchLongest-time.Since(current.began))
	if wait <= 0 {
		b.open.Delete(g.UID)
		return true
	}
	b.open.Set(g.UID, current, time.Minute)
	result.ComeBackIn(wait)
	return false
}
