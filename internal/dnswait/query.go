package dnswait

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// This file sends single questions. net.Resolver cannot do that job: it hides whether an answer is authoritative, which
// zone a denial comes from, and how long a cache will hold it.

// maxUDP is the size of the largest answer that we take over UDP. A larger one is fetched over TCP.
const maxUDP = 1232

// question asks for the records of one type. The name is absolute, so no search list applies.
type question struct {
	name string
	kind uint16
	// recurse asks a resolver to find the answer. Without it, a server answers only from what it holds.
	recurse bool
}

// send asks one server, and waits at most for timeout.
func (q question) send(ctx context.Context, server netip.AddrPort, timeout time.Duration) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(q.name, q.kind).SetEdns0(maxUDP, false)
	query.RecursionDesired = q.recurse
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := exchange(ctx, &dns.Client{Net: "udp", UDPSize: maxUDP}, server, query)
	if err == nil && reply.Truncated {
		return exchange(ctx, &dns.Client{Net: "tcp", Timeout: timeout}, server, query)
	}
	return reply, err
}

// exchange differs from the client's own ExchangeContext, which goes on waiting when ctx is cancelled, gives up at a
// malformed packet, and takes a reply to another question.
func exchange(ctx context.Context, client *dns.Client, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	conn, err := client.DialContext(ctx, server.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	if err := conn.WriteMsg(query); err != nil {
		return nil, err
	}
	for {
		reply, err := conn.ReadMsg()
		switch {
		case reply == nil && !errors.Is(err, dns.ErrShortRead):
			return nil, err
		case reply == nil || !reply.Response || reply.Id != query.Id:
		case !isAnswer(reply) || reply.Truncated: // Such a reply may end anywhere after its header.
			return reply, nil
		case err == nil && isAbout(reply, query.Question[0]):
			return reply, nil
		}
	}
}

func isAbout(reply *dns.Msg, asked dns.Question) bool {
	return len(reply.Question) == 1 && reply.Question[0].Qtype == asked.Qtype && strings.EqualFold(reply.Question[0].Name, asked.Name)
}

// isAnswer reports whether a reply says something about the name, and is not a failure or refusal of the server.
func isAnswer(reply *dns.Msg) bool {
	return reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError
}

// addressesIn returns the IPs in a reply.
func addressesIn(reply *dns.Msg) []netip.Addr {
	var addresses []netip.Addr
	for _, record := range reply.Answer {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A.To4()
		case *dns.AAAA:
			ip = record.AAAA
		}
		if address, ok := netip.AddrFromSlice(ip); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// aliasIn returns the name that a reply's CNAME record for name points to, or "".
func aliasIn(reply *dns.Msg, name string) string {
	for _, record := range reply.Answer {
		if alias, ok := record.(*dns.CNAME); ok && dns.CanonicalName(record.Header().Name) == name {
			return dns.CanonicalName(alias.Target)
		}
	}
	return ""
}

// denialIn returns the zone that a denial comes from, and how long a cache may still hold it (RFC 2308). Both are zero if
// the reply does not tell.
func denialIn(reply *dns.Msg) (zone string, ttl time.Duration) {
	for _, record := range reply.Ns {
		if soa, ok := record.(*dns.SOA); ok {
			return dns.CanonicalName(record.Header().Name), time.Duration(min(soa.Hdr.Ttl, soa.Minttl)) * time.Second
		}
	}
	return "", 0
}
