// Package dnswait finds out, in the background, when new host names start to resolve.
//
// Asking the resolver again and again would not do. It caches the first denial, often for 15 minutes, and then repeats it to
// us and to the pod. So we ask the name servers of the name's zone, and turn to the resolver only once they have the name,
// or if they cannot be reached. search.go has these rules.
package dnswait

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"
)

const dnsPort = 53

// Settings say whom a Waiter asks, and how patiently.
type Settings struct {
	Resolvers     []netip.AddrPort
	ClusterDomain string
	// ZonePort is the port of a zone's name servers.
	ZonePort uint16

	// AtOnce is how many names are looked up at the same time.
	AtOnce int
	// QueryTimeout limits the wait for one server's answer, and AttemptTimeout all the questions of one attempt.
	QueryTimeout, AttemptTimeout time.Duration
	// The pause after an attempt starts at FirstPause, and doubles up to LongestPause.
	FirstPause, LongestPause time.Duration
	// CacheGrace is how long a name that its zone has may wait for the resolver to drop a cached denial.
	CacheGrace time.Duration
	// Distrust is how often the resolver is asked about a name that its zone lacks.
	Distrust time.Duration
}

// DefaultSettings returns the settings for a cluster.
func DefaultSettings(resolvers []netip.AddrPort, clusterDomain string) Settings {
	return Settings{
		Resolvers: resolvers, ClusterDomain: clusterDomain, ZonePort: dnsPort,
		AtOnce: 16, QueryTimeout: 2 * time.Second, AttemptTimeout: 30 * time.Second,
		FirstPause: time.Second, LongestPause: 10 * time.Second,
		CacheGrace: 45 * time.Second, // A cluster's CoreDNS usually caches a denial for 30 s.
		Distrust:   5 * time.Minute,  // A cloud's load balancer usually has its name by then.
	}
}

// Result is what is known about a name. The zero value means that no attempt has had an outcome yet.
type Result struct {
	Resolves bool
	// Obstacle says why the name does not resolve, as a clause in which "it" is the name.
	Obstacle string
}

// Waiter looks names up for as long as some user needs them. U identifies a user.
type Waiter[U comparable] struct {
	ctx      context.Context
	settings Settings
	wake     func(U)
	slots    chan struct{} // holds a token for each attempt that is under way
	zones    *cache.Expiring

	mutex sync.Mutex
	waits map[string]*wait[U] // by absolute name
	needs map[U][]string
}

// wait is a name that is needed. A name that resolves is not looked up again while it stays needed.
type wait[U comparable] struct {
	result Result
	users  map[U]struct{}
	stop   context.CancelFunc
}

// New returns a Waiter whose look-ups end with ctx. It calls wake for each user of a name whose result has changed. wake
// must not block, and must not call the Waiter.
func New[U comparable](ctx context.Context, settings Settings, wake func(U)) *Waiter[U] {
	return &Waiter[U]{
		ctx: ctx, settings: settings, wake: wake, slots: make(chan struct{}, settings.AtOnce), zones: cache.NewExpiring(),
		waits: map[string]*wait[U]{}, needs: map[U][]string{},
	}
}

// Need notes that user waits for a name, and returns at once with what is known about it.
func (w *Waiter[U]) Need(user U, name string) Result {
	name = dns.CanonicalName(name)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	current := w.waits[name]
	if current == nil {
		ctx, stop := context.WithCancel(w.ctx) //nolint:gosec // KeepOnly calls stop.
		current = &wait[U]{users: map[U]struct{}{}, stop: stop}
		w.waits[name] = current
		go w.lookUp(ctx, name, current)
	}
	if _, known := current.users[user]; !known {
		current.users[user], w.needs[user] = struct{}{}, append(w.needs[user], name)
	}
	return current.result
}

// KeepOnly notes that user no longer needs any name but these. A name that nobody needs is forgotten, and its look-up ends.
func (w *Waiter[U]) KeepOnly(user U, names []string) {
	kept := make(map[string]bool, len(names))
	for _, name := range names {
		kept[dns.CanonicalName(name)] = true
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, name := range w.needs[user] {
		if kept[name] {
			continue
		}
		current := w.waits[name]
		if delete(current.users, user); len(current.users) == 0 {
			current.stop()
			delete(w.waits, name)
		}
	}
	if w.needs[user] = slices.DeleteFunc(w.needs[user], func(name string) bool { return !kept[name] }); len(w.needs[user]) == 0 {
		delete(w.needs, user)
	}
}

// ForgetAll ends all look-ups.
func (w *Waiter[U]) ForgetAll() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, current := range w.waits {
		current.stop()
	}
	clear(w.waits)
	clear(w.needs)
}

// Pending returns how many names are being looked up.
func (w *Waiter[U]) Pending() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	pending := 0
	for _, current := range w.waits {
		if !current.result.Resolves {
			pending++
		}
	}
	return pending
}

// lookUp makes attempts until the name resolves or ctx ends.
func (w *Waiter[U]) lookUp(ctx context.Context, name string, current *wait[U]) {
	s := newSearch(name, w.settings, w.zones)
	// The Service has only just been made. If we asked before the cluster's DNS has seen it, that would cache a denial.
	if s.inCluster() && !sleep(ctx, w.settings.FirstPause) {
		return
	}
	for pause := w.settings.FirstPause; ; pause = min(2*pause, w.settings.LongestPause) {
		result := w.attempt(ctx, s)
		if ctx.Err() != nil {
			return
		}
		klog.V(2).InfoS("Looked up a host name", "name", name, "resolves", result.Resolves, "obstacle", result.Obstacle)
		w.record(current, result)
		if result.Resolves || !sleep(ctx, pause) {
			return
		}
	}
}

func (w *Waiter[U]) attempt(ctx context.Context, s *search) Result {
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return Result{}
	}
	ctx, cancel := context.WithTimeout(ctx, w.settings.AttemptTimeout)
	defer cancel()
	return s.attempt(ctx, time.Now())
}

func (w *Waiter[U]) record(current *wait[U], result Result) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if current.result == result {
		return
	}
	current.result = result
	for user := range current.users {
		w.wake(user)
	}
}

// sleep returns false if ctx ends before the pause does.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
