package lookup

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/dnswait"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// This file connects the reconcilers to the look-ups for waitForDNS. A reconcile never waits for one. It reads what is known
// so far, and is run again when that changes.

// resolverVariable names an environment variable that holds an "IP:port" to ask in place of the servers in resolv.conf. It
// is for a controller that runs outside its cluster.
const resolverVariable = "LISTENER_DNS_SERVER"

// StartDNS starts the look-ups, which last until ctx ends.
func (r *Lookup) StartDNS(ctx context.Context, leader *loop.Leader) error {
	resolvers := dnswait.ResolversIn("/etc/resolv.conf")
	if setting := os.Getenv(resolverVariable); setting != "" {
		server, err := netip.ParseAddrPort(setting)
		if err != nil {
			return fmt.Errorf("%s must be an IP and a port, such as 192.0.2.53:53: %w", resolverVariable, err)
		}
		resolvers = []netip.AddrPort{server}
	}
	r.dns = dnswait.New(ctx, dnswait.DefaultSettings(resolvers, r.Settings.ClusterDomain), loop.Waker.Wake)
	leader.AtTermStart(func(term context.Context) { context.AfterFunc(term, r.dns.ForgetAll) })
	pending := prometheus.GaugeOpts{Name: "listener_csi_dns_names_pending", Help: "Host names that are being looked up for waitForDNS, and do not resolve yet."}
	return metrics.Registry.Register(prometheus.NewGaugeFunc(pending, func() float64 { return float64(r.dns.Pending()) }))
}

// Names returns what is known about host names, and has them looked up for as long as the current object asks about them.
func (r *Lookup) Names(result *loop.Result, names []string) exposure.Lookups {
	result.Names = append(result.Names, names...)
	lookups := exposure.Lookups{}
	for _, name := range names {
		lookups[name] = exposure.Lookup(r.dns.Need(result.Waker, name))
	}
	return lookups
}

// ForgetOtherNames gives up the names that an object no longer asks about, which covers an object that is gone. It is not
// for a reconcile that has failed, because that may not have come as far as asking.
func (r *Lookup) ForgetOtherNames(result *loop.Result) {
	r.dns.KeepOnly(result.Waker, result.Names)
}
