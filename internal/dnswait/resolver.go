package dnswait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/miekg/dns"
)

// This file asks the resolver, which is the caching server that pods ask too.

// ResolversIn returns the name servers in a resolv.conf file, or none if the file cannot be read.
func ResolversIn(resolvConf string) []netip.AddrPort {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		return nil
	}
	var servers []netip.AddrPort
	for _, server := range config.Servers {
		if ip, err := netip.ParseAddr(server); err == nil {
			servers = append(servers, netip.AddrPortFrom(ip, dnsPort))
		}
	}
	return servers
}

// These errors go into statuses, so their text must be the same at each attempt. That of a network error is not, because
// it holds a source port.
var (
	errNoResolver = errors.New("the controller has no DNS server in its resolv.conf")
	errSilent     = errors.New("the cluster's DNS server does not answer")
)

// failureNames are plainer than the library's SERVFAIL and NOTIMP.
var failureNames = map[int]string{
	dns.RcodeFormatError: "FormatError", dns.RcodeServerFailure: "ServerFailure", dns.RcodeNotImplemented: "NotImplemented", dns.RcodeRefused: "Refused",
}

// askResolver returns the first answer that one of the resolvers gives.
func (s Settings) askResolver(ctx context.Context, name string, kind uint16) (*dns.Msg, error) {
	failure := errNoResolver
	for _, server := range s.Resolvers {
		switch reply, err := (question{name: name, kind: kind, recurse: true}).send(ctx, server, s.QueryTimeout); {
		case err != nil:
			failure = errSilent
		case !isAnswer(reply):
			failure = fmt.Errorf("the cluster's DNS server answers with the error %s", cmp.Or(failureNames[reply.Rcode], strconv.Itoa(reply.Rcode)))
		default:
			return reply, nil
		}
	}
	return nil, failure
}

// denial is the error for a name that has no address.
type denial struct {
	// cachedFor is how much longer the resolver may repeat the denial from its cache. It is zero if that is not known.
	cachedFor time.Duration
}

func (denial) Error() string { return "the cluster's DNS server has no address for it" }

// resolve returns nil if the resolver has an IPv4 or an IPv6 address for name.
func (s Settings) resolve(ctx context.Context, name string) error {
	var denied denial
	var failure error
	for _, kind := range addressTypes {
		reply, err := s.askResolver(ctx, name, kind)
		if err != nil {
			failure = err
			continue
		}
		if len(addressesIn(reply)) > 0 {
			return nil
		}
		if _, ttl := denialIn(reply); denied.cachedFor == 0 || ttl < denied.cachedFor {
			denied.cachedFor = ttl
		}
		if reply.Rcode == dns.RcodeNameError { // The name has no record of any type.
			break
		}
	}
	if failure != nil {
		return failure
	}
	return denied
}

var addressTypes = []uint16{dns.TypeA, dns.TypeAAAA}
