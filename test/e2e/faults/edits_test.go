//go:build cluster

package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/test/e2e/faults/model"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// A step is judged only once kube-proxy, which writes its rules at most once a second, can have followed it.
const firstLook = 1200 * time.Millisecond

// edits is a run of TestRandomEdits.
type edits struct {
	*run

	teams      []*testcluster.Space
	world      *model.World
	patrol     *patrol
	stopPatrol func()

	restored  map[types.UID]bool // the Services that have come from an export
	seen      map[types.UID]*corev1.Pod
	certified map[types.UID]string // the endpoint for which each pod's certificate has been checked

	calmSince time.Time // when the last step had been taken, or a controller was last found missing

	reached, keptOut, explained int
}

// TestRandomEdits takes random steps of the kinds that users take, among the faults. After each, it tries every endpoint
// that was ever open, as a client inside the source ranges and as one outside, and judges the answers by a model.
func TestRandomEdits(t *testing.T) {
	seed, count := setting(t, "SEED", 1), setting(t, "STEPS", 40)
	t.Logf("repeat with: make test-edits SEED=%d STEPS=%d", seed, count)
	e := startEdits(t, rand.New(rand.NewPCG(seed, 0)))
	for i := range count {
		start, did := time.Now(), e.step()
		e.world.Settle()
		if e.oneIn(15) {
			did += ", and " + e.strike()
		}
		t.Logf("%s step %d %s", start.Format(time.TimeOnly), i+1, did)
		e.calmSince = time.Now()
		time.Sleep(firstLook)
		e.Eventually(e.judge)
		require.Empty(t, e.patrol.report())
	}
	e.checkNothingIsLeft()
	e.stopPatrol()
	require.Empty(t, e.patrol.report())
	t.Logf("%d endpoints were ever open. Pods answered %d times, and kept the stranger out %d times; why explained %d pods; %d probes came during steps",
		len(e.patrol.doors), e.reached, e.keptOut, e.explained, e.patrol.probes)
	assert.NotContains(t, []int{e.reached, e.keptOut, e.explained, e.patrol.probes}, 0, "a kind of check has never been made")
}

func startEdits(t *testing.T, random *rand.Rand) *edits {
	t.Helper()
	e := &edits{
		run: install(t, random), restored: map[types.UID]bool{}, seen: map[types.UID]*corev1.Pod{}, certified: map[types.UID]string{},
		world: &model.World{Classes: map[string]*model.Class{}, Namespaces: map[string]*model.Namespace{}, Workloads: map[string]*model.Workload{}},
	}
	for i, way := range []model.Way{model.Own, model.Shared, model.NodePort} {
		class := &model.Class{Way: way, Ranges: model.OnlyFriend, NodePorts: true, Overrides: "Narrowing"}
		e.world.Classes[classNames[i]] = class
		e.Apply(classManifest(classNames[i], class))

		s := e.In(fmt.Sprint("team-", i+1))
		s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Name}})
		e.teams, e.world.Namespaces[s.Name] = append(e.teams, s), &model.Namespace{}
		s.Group("all", groupSpec(e.world.Namespaces[s.Name]))
		t.Cleanup(func() {
			if t.Failed() {
				state, _ := s.TryKubectl("get", "pods,pvc,services,listeners,listenergroups,podlisteners", "-o", "wide")
				t.Log(s.Name + ":\n" + state)
			}
		})
	}
	for _, s := range e.teams {
		t.Log(e.addWorkload(s, "a"))
		t.Log(e.addWorkload(s, "b"))
	}
	e.world.Settle()

	e.patrol = &patrol{client: e.Client, holders: map[string]holder{}, doors: map[string]bool{}, excused: map[string]bool{}}
	var patrolling sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	patrolling.Go(func() { wait.UntilWithContext(ctx, e.patrol.round, 300*time.Millisecond) })
	e.stopPatrol, e.calmSince = func() { cancel(); patrolling.Wait() }, time.Now()
	t.Cleanup(e.stopPatrol)
	e.Eventually(e.judge)
	return e
}

// strike kills something while the last step takes effect.
func (e *edits) strike() string {
	fault, node := pick(e, e.faults()...), strconv.Itoa(1+e.random.IntN(2))
	time.Sleep(time.Duration(e.random.IntN(500)) * time.Millisecond)
	if fault.name == killsAPIServer {
		// Each kube-proxy comes back when it likes, and leads by its old rules until then.
		for _, s := range e.teams {
			e.patrol.excuse(s.Name)
		}
		defer e.clearBackoffOfKubernetes()
	}
	fault.strike(node)
	return fault.name
}

func (e *edits) checkNothingIsLeft() {
	for _, w := range e.world.Workloads {
		e.removeWorkload(e.In(w.Namespace), w)
	}
	for _, w := range e.world.Workloads {
		e.awaitNoPods(e.In(w.Namespace), w)
	}
	// A restored Service stays if nothing comes back for it, and a shared load balancer stays for an hour.
	var services corev1.ServiceList
	require.NoError(e.T, e.Client.List(e.T.Context(), &services))
	for _, service := range services.Items {
		if e.isUnclaimed(&service) {
			require.NoError(e.T, client.IgnoreNotFound(e.Client.Delete(e.T.Context(), &service)))
		}
	}
	for _, s := range e.teams {
		s.AwaitNothingLeft(slices.Collect(maps.Values(e.seen))...)
		s.AwaitNoRequests()
		s.Eventually(func(c *assert.CollectT) {
			var left discoveryv1.EndpointSliceList
			require.NoError(c, s.Client.List(e.T.Context(), &left, client.InNamespace(s.Name)))
			assert.Empty(c, left.Items)
		})
	}
}
