//go:build integration

package integration

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// candidate is a controller that stands for election, behind a proxy of its own.
type candidate struct {
	*controller

	delay       atomic.Int64 // of each call
	leaseIsDown atomic.Bool  // Its calls for the Lease fail.
	isHeld      atomic.Bool  // Its other writes fail.

	mutex  sync.Mutex
	writes []string // that it has tried, leases and Events aside
}

func (r *candidate) tried() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.writes
}

func startCandidate(s *testcluster.Space) *candidate {
	t := s.T.(*testing.T)
	r, forward := &candidate{}, forwarder(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		time.Sleep(time.Duration(r.delay.Load()))
		isLease := strings.Contains(request.URL.Path, "/leases")
		isWrite := request.Method != http.MethodGet && !isLease && !strings.Contains(request.URL.Path, "/events")
		if isWrite {
			r.mutex.Lock()
			r.writes = append(r.writes, request.Method+" "+request.URL.Path)
			r.mutex.Unlock()
		}
		if isLease && r.leaseIsDown.Load() || isWrite && r.isHeld.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(proxy.Close)
	var err error
	r.controller, err = startController(&rest.Config{Host: proxy.URL}, "--leader-elect=true")
	require.NoError(t, err)
	t.Cleanup(func() {
		r.delay.Store(0)
		assert.NoError(t, r.process.Process.Signal(syscall.SIGCONT))
		assert.NoError(t, r.stop(), "it must not have exited by itself")
	})
	r.awaitMetric(s, "leader_election_master_status{") // Its cache is full, and it stands for election.
	return r
}

func (r *candidate) awaitMetric(s *testcluster.Space, text string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		page, err := r.metrics()
		require.NoError(c, err)
		assert.True(c, strings.Contains(page, text), "the metrics lack %s", text) //nolint:testifylint // Contains would print the whole page.
	})
}

const isLeader = `leader_election_master_status{name="listener-controller"} 1`

// twoReplicas replaces the suite's controller until the test ends.
func twoReplicas(s *testcluster.Space) (leader, standby *candidate) {
	t := s.T.(*testing.T)
	awaitIdle(t)
	require.NoError(t, running.stop())
	t.Cleanup(func() { resume(t) })
	leader = startCandidate(s)
	leader.awaitMetric(s, isLeader)
	return leader, startCandidate(s)
}

func lease(s *testcluster.Space) coordinationv1.LeaseSpec {
	return testcluster.Get[coordinationv1.Lease](s.In(testcluster.System), "listener-controller").Spec
}

func TestSlowAPIServerCostsNoProcessAndStopsNoWork(t *testing.T) {
	s := alone(t)
	s.Patience = 2 * time.Minute
	leader, standby := twoReplicas(s)
	leader.delay.Store(int64(5 * time.Second))
	standby.delay.Store(int64(5 * time.Second))

	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonReady) // That takes four writes in a row, and so several leases.
}

func TestLeaderThatThawsWritesNothing(t *testing.T) {
	s := alone(t)
	node, class, shared := addNode(s, "a", "192.0.2.1"), s.Class("serviceType: ClusterIP"), sharedClass(s, tenNumbers)
	runPlugin(s, node)
	old, next := twoReplicas(s)
	pod := runReplica(s, node, "db-0", class)
	holder := lease(s).HolderIdentity

	// The new leader is kept from working, so that all of this is still to be done when the old one thaws: to change a
	// Listener, to tell its pod, and to give out a shared port.
	next.isHeld.Store(true)
	old.leaseIsDown.Store(true)
	require.NoError(t, old.process.Process.Signal(syscall.SIGSTOP))
	next.awaitMetric(s, isLeader)
	testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.AdvertisedHost = "led.example.com" })
	s.Listener("sharing", "className: "+shared+", "+httpPort)
	s.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, next.tried()) })

	// The old one cannot read the Lease, so it still takes itself for the leader. Its reconciles get as far as their writes.
	before := old.tried()
	require.NoError(t, old.process.Process.Signal(syscall.SIGCONT))
	s.Eventually(func(c *assert.CollectT) {
		page, err := old.metrics()
		require.NoError(c, err)
		assert.GreaterOrEqual(c, testcluster.Sum(page, `controller_runtime_active_workers{controller="listener"}`), 2.0)
	})
	old.leaseIsDown.Store(false)
	old.awaitMetric(s, `controller_runtime_active_workers{controller="listener"} 0`)

	next.isHeld.Store(false)
	outlast(s, pod)
	s.Eventually(func(c *assert.CollectT) { assert.Len(c, terminating(c, s), 1) })
	awaitRoutes(s, map[int32]string{20000: "sharing 8080"})
	assert.Equal(t, before, old.tried())
	assert.NotEqual(t, holder, lease(s).HolderIdentity)

	// It can lead again, and then does what has come up while it stood by.
	require.NoError(t, next.process.Process.Signal(syscall.SIGSTOP))
	s.Listener("later", "className: cluster-internal, "+httpPort)
	s.AwaitListener("later", v1alpha1.ReasonReady)
	assert.Equal(t, holder, lease(s).HolderIdentity)
}
