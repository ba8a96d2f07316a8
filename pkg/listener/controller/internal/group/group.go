// Package group gives each ListenerGroup its list of members, in its status and in its ConfigMap.
package group

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	decide "github.com/listener-csi/listener-csi/internal/decide/group"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// shortPatience is how long a group with too few members keeps a newcomer off its list. If several pods are replaced at
// once, that lets them start with each other's new addresses. If the others stay away, the newcomer starts after this time.
const shortPatience = 30 * time.Second

var listChangesTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "listener_csi_group_changes_total", Help: "Times that a ListenerGroup has published another list. Each costs a write for each pod that reads it.",
}, []string{"group_namespace"})

type reconciler struct {
	store  *store.Store
	write  *write.Writer
	events *write.Events
	lookup *lookup.Lookup
	timers loop.Timers

	batches batches
}

// Add adds the loop of ListenerGroups.
func Add(runner *loop.Runner, s *store.Store, w *write.Writer, events *write.Events, answers *lookup.Lookup) error {
	r := &reconciler{store: s, write: w, events: events, lookup: answers, timers: runner.NewTimers(), batches: batches{utilcache.NewExpiring()}}
	return runner.Add(loop.Spec{Name: "group", Reconcile: r.reconcile, Concerned: r.groupAndReaders, Triggers: r.triggers()})
}

func (r *reconciler) groupAndReaders(key loop.Key) []client.Object {
	g := r.store.Groups.Get(key.Namespace, key.Name)
	if g == nil {
		return nil
	}
	return append(store.Objects(r.store.ReadersOf(g)...), g)
}

func (r *reconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	g, err := r.store.Groups.Fetch(ctx, key.Namespace, key.Name)
	if err != nil {
		return err
	}
	if g == nil {
		return r.withdrawConfigMaps(ctx, result, key)
	}
	published, problem, err := r.list(ctx, result, g)
	if err != nil || !r.batches.isDue(result, g, published.Members, problem) {
		return err
	}
	listeners, complete := r.listenersOf(g, published.Members)
	if !complete {
		return nil // A member has just been deleted. Its event, or that of the mirror's source, will follow.
	}
	published.Lists, published.Roots = decide.Lists(g, published.Members, listeners, published.Lists), r.rootsOf(g, published.Members)
	// The ConfigMap comes first, so that it is current once the group says that it is ready. Trouble with it must not keep
	// the list from the volumes.
	configMapProblem, configMapErr := r.syncConfigMaps(ctx, result, g, published, decide.IsCutOff(g, problem))
	if configMapErr != nil && equality.Semantic.DeepEqual(published, decide.Published(g)) {
		return configMapErr
	}
	if configMapErr != nil {
		configMapProblem = explain.Waiting(v1alpha1.ReasonWriteRefused, explain.ConfigMap(decide.ConfigMapName(g)), "the ConfigMap has not been written yet").
			WithFix("if this lasts, read the controller's log")
	}
	problem = cmp.Or(problem, published.ListProblem(), configMapProblem)
	r.events.Report(result, g, problem)
	return cmp.Or(r.writeStatus(ctx, result, g, decide.Status(g, published, problem, metav1.Now())), configMapErr)
}

// list returns the members that a group should publish, and why it is not ready, if it is not. A mirror's come with the
// shaped lists of its source.
func (r *reconciler) list(ctx context.Context, result *loop.Result, g *v1alpha1.ListenerGroup) (decide.Publication, *explain.Problem, error) {
	if source, isMirror := decide.SourceOf(g); isMirror {
		published, problem := decide.Mirror(g, r.store.Groups.Get(source.Namespace, source.Name))
		return published, problem, nil
	}
	census, err := r.takeCensus(ctx, result, g)
	if err != nil {
		return decide.Publication{}, nil, err
	}
	members, problem := decide.List(g, census)
	if all := decide.WithNewcomers(census); !decide.IsShort(problem) || equality.Semantic.DeepEqual(all, members) {
		r.timers.Reset(g.UID, "short")
	} else if r.timers.Lasted(result, g.UID, "short", shortPatience) {
		members = all
	}
	return decide.Publication{Members: members}, problem, nil
}

func (r *reconciler) writeStatus(ctx context.Context, result *loop.Result, g *v1alpha1.ListenerGroup, status v1alpha1.ListenerGroupStatus) error {
	if equality.Semantic.DeepEqual(status, g.Status) {
		return nil
	}
	c := write.Change{Object: g, Aspect: "the status of", Verb: write.Changed, Fields: []string{"status"}}
	c.Reason = describeChange(g.Status.Members, status.Members)
	if p := status.Problem; p != nil {
		c.Reason += fmt.Sprintf("; %s: %s", p.Reason, p.Cause)
	}
	listChanges := !equality.Semantic.DeepEqual(status.Members, g.Status.Members) || !equality.Semantic.DeepEqual(decide.Shaped(status.Lists), decide.Shaped(g.Status.Lists))
	g.Status = status
	status.Conditions = write.WithoutTransitionTimes(status.Conditions)
	content := manifest.DigestOf(v1alpha1.ListenerGroup{ObjectMeta: metav1.ObjectMeta{UID: g.UID}, Status: status})
	err := r.write.Send(result, c, content, func() error { return r.write.Client.Status().Update(ctx, g) })
	if err == nil && listChanges {
		listChangesTotal.WithLabelValues(g.Namespace).Inc()
	}
	return err
}

// describeChange says for the log how a group's list has changed.
func describeChange(before, after []v1alpha1.GroupMember) string {
	old := map[string]v1alpha1.GroupMember{}
	for _, m := range before {
		old[m.Name] = m
	}
	var joined, moved, left []string
	for _, m := range after {
		if was, known := old[m.Name]; !known {
			joined = append(joined, m.Name)
		} else if !equality.Semantic.DeepEqual(was, m) {
			moved = append(moved, m.Name)
		}
		delete(old, m.Name)
	}
	for _, m := range before {
		if _, gone := old[m.Name]; gone {
			left = append(left, m.Name)
		}
	}
	return fmt.Sprintf("it lists %d members (joined: %s; with another address: %s; left: %s)", len(after), explain.List(joined), explain.List(moved), explain.List(left))
}
