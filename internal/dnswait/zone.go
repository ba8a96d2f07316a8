package dnswait

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// This file asks a zone's own name servers, which have no cache.

const (
	// maxServers limits how many of a zone's name servers are asked. Route 53, Azure DNS and Cloud DNS give a zone four.
	maxServers = 6
	// rememberZone is how long we use a zone's servers before we look them up again.
	rememberZone = 30 * time.Second
	// probeLabel makes a name that nobody uses, and so nobody minds that a resolver caches its denial.
	probeLabel = "_listener-csi"
)

// zone is the part of DNS that holds a name. It has no servers if they could not be found.
type zone struct {
	name    string
	servers [][]netip.Addr // for each server, the addresses to try in turn
}

// zoneOf finds the zone of a name through the resolver, so that it finds a private zone where pods see one.
//
// It must not ask about the name itself, because a resolver caches the denial of a name for all types of record. It asks
// about an unused name with the same parent instead. That denial comes with the SOA record of the zone.
func (s *search) zoneOf(ctx context.Context, name string) (zone, error) {
	_, parent, _ := strings.Cut(name, ".")
	if known, ok := s.zones.Get(parent); ok {
		return known.(zone), nil
	}
	if parent == "" {
		return zone{}, nil // Only the resolver can know a name such as "node-1".
	}
	reply, err := s.settings.askResolver(ctx, probeLabel+"."+parent, dns.TypeSOA)
	if err != nil {
		return zone{}, err
	}
	var z zone
	// The denial is from another zone if a wildcard makes the unused name an alias. It is from the root for a private
	// top-level domain, which the root's servers will never know.
	if z.name, _ = denialIn(reply); z.name == "" || !strings.HasSuffix(name, "."+z.name) {
		return zone{}, nil
	}
	if z.servers, err = s.settings.serversOf(ctx, z.name); len(z.servers) > 0 && ctx.Err() == nil {
		s.zones.Set(parent, z, rememberZone)
	}
	return z, err
}

// serversOf returns the addresses of a zone's name servers. It returns an error only if it has found none.
func (s Settings) serversOf(ctx context.Context, zoneName string) ([][]netip.Addr, error) {
	reply, err := s.askResolver(ctx, zoneName, dns.TypeNS)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, record := range reply.Answer {
		if server, ok := record.(*dns.NS); ok {
			names = append(names, dns.CanonicalName(server.Ns))
		}
	}
	slices.Sort(names)
	var servers [][]netip.Addr
	for _, found := range inParallel(names[:min(len(names), maxServers)], func(name string) nameServer { return s.findServer(ctx, name) }) {
		if err = cmp.Or(err, found.err); len(found.addresses) > 0 {
			servers = append(servers, found.addresses)
		}
	}
	if len(servers) == 0 {
		return nil, err
	}
	return servers, nil
}

// nameServer is the outcome of looking up a name server. It has at most one address of each family.
type nameServer struct {
	addresses []netip.Addr
	err       error
}

func (s Settings) findServer(ctx context.Context, name string) nameServer {
	var server nameServer
	for _, kind := range addressTypes {
		reply, err := s.askResolver(ctx, name, kind)
		if err != nil {
			server.err = err
		} else if found := addressesIn(reply); len(found) > 0 {
			server.addresses = append(server.addresses, found[0])
		}
	}
	return server
}

// presence is what a zone's name servers say about a name. Where they differ, the greatest value counts.
type presence int

const (
	unknown presence = iota // There are no servers, or they are no authority on the name.
	silent                  // A question got no reply.
	present
	absent
)

// zoneAnswer is the answer of one name server, or of all those of a zone.
type zoneAnswer struct {
	presence presence
	alias    string // set if the name is present as a CNAME record
}

// askZone asks all servers of a zone.
func (s Settings) askZone(ctx context.Context, z zone, name string) zoneAnswer {
	return combine(inParallel(z.servers, func(addresses []netip.Addr) zoneAnswer { return s.askServer(ctx, addresses, name) }))
}

// combine returns the answer of a zone. A name is absent as long as one server lacks it, because the resolver might ask
// that one, and cache its denial. Servers that do not answer are ignored.
func combine(answers []zoneAnswer) zoneAnswer {
	var result zoneAnswer
	for _, answer := range answers {
		if answer.presence > result.presence {
			result = answer
		}
	}
	return result
}

func (s Settings) askServer(ctx context.Context, addresses []netip.Addr, name string) zoneAnswer {
	var answer zoneAnswer
	for _, ip := range addresses {
		if answer = s.askServerAt(ctx, netip.AddrPortFrom(ip, s.ZonePort), name); answer.presence != silent {
			break
		}
	}
	return answer
}

func (s Settings) askServerAt(ctx context.Context, server netip.AddrPort, name string) zoneAnswer {
	for _, kind := range addressTypes {
		reply, err := question{name: name, kind: kind}.send(ctx, server, s.QueryTimeout)
		if err != nil {
			return zoneAnswer{presence: silent}
		}
		if !isAnswer(reply) || !reply.Authoritative {
			return zoneAnswer{}
		}
		if alias := aliasIn(reply, name); alias != "" || len(addressesIn(reply)) > 0 {
			return zoneAnswer{presence: present, alias: alias}
		}
		if reply.Rcode == dns.RcodeNameError {
			break
		}
	}
	return zoneAnswer{presence: absent}
}

// inParallel calls do for all items at once, and returns the results in the order of the items.
func inParallel[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { results[i] = do(item) })
	}
	all.Wait()
	return results
}
