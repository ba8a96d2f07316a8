package controller

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/dnswait"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file connects the reconcilers to the look-ups for waitForDNS. A reconcile never waits for one. It reads what is known
// so far, and is run again when that changes.

// resolverVariable names an environment variable that holds an "IP:port" to ask in place of the servers in resolv.conf. It
// is for a controller that runs outside its cluster.
const resolverVariable = "LISTENER_DNS_SERVER"

// dnsUser is one object of one reconciler.
type dnsUser struct {
	queue *queue
	key   types.NamespacedName
}

func newDNSWaiter(ctx context.Context, clusterDomain string) (*dnswait.Waiter[dnsUser], error) {
	resolvers := dnswait.ResolversIn("/etc/resolv.conf")
	if setting := os.Getenv(resolverVariable); setting != "" {
		server, err := netip.ParseAddrPort(setting)
		if err != nil {
			return nil, fmt.Errorf("%s must be an IP and a port, such as 192.0.2.53:53: %w", resolverVariable, err)
		}
		resolvers = []netip.AddrPort{server}
	}
	waiter := dnswait.New(ctx, dnswait.DefaultSettings(resolvers, clusterDomain), func(user dnsUser) { user.queue.add(user.key, 0) })
	pending := prometheus.GaugeOpts{Name: "listener_csi_dns_names_pending", Help: "Host names that are being looked up for waitForDNS, and do not resolve yet."}
	return waiter, metrics.Registry.Register(prometheus.NewGaugeFunc(pending, func() float64 { return float64(waiter.Pending()) }))
}

// dnsNeeds collects the names that one reconcile has asked about. Like an alarm, it is passed in the context.
type dnsNeeds struct {
	user  dnsUser
	names []string
}

type dnsNeedsKey struct{}

// reconcileWithDNS runs one reconcile, and then gives up the names that the object no longer asks about. That covers an
// object that is gone. A reconcile that fails gives up nothing, because it may not have come as far as asking.
func (r *reconciler) reconcileWithDNS(ctx context.Context, l loop, user dnsUser) error {
	needs := &dnsNeeds{user: user}
	err := l.reconcile(context.WithValue(ctx, dnsNeedsKey{}, needs), user.key)
	if err == nil {
		r.dns.KeepOnly(user, needs.names)
	}
	return err
}

// lookUp returns what is known about names, and has them looked up for as long as the current object asks about them.
func (r *reconciler) lookUp(ctx context.Context, names []string) exposure.Lookups {
	lookups := exposure.Lookups{}
	for _, name := range names {
		needs := ctx.Value(dnsNeedsKey{}).(*dnsNeeds)
		needs.names = append(needs.names, name)
		lookups[name] = exposure.Lookup(r.dns.Need(needs.user, name))
	}
	return lookups
}

// observeDNS adds to observed what a class with waitForDNS needs.
func (r *listenerReconciler) observeDNS(ctx context.Context, l *v1alpha1.Listener, e *exposure.Exposure, observed *exposure.Observed) {
	if e.WaitsForDNS() {
		observed.Entries = r.entriesOf(l)
		observed.Lookups = r.lookUp(ctx, e.NewNames(*observed))
	}
}
