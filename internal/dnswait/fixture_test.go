package dnswait

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// server is a DNS server on loopback, for the cases that a real one does not produce on demand. test/integration and
// test/e2e use CoreDNS.
type server struct {
	address netip.AddrPort

	mutex sync.Mutex
	behaviour
	asked []string
}

// behaviour is how a server answers. It knows the zone cloud.test, whose name server is 127.0.0.1.
type behaviour struct {
	// records holds an IP or the target of an alias, by absolute name.
	records       map[string]string
	authoritative bool
	denialTTL     uint32
	fails         int
	silent        bool
	truncates     bool // over UDP
	sendsStray    bool // It first sends packets that are no reply to the query.
}

func newServer(t *testing.T, b behaviour) *server {
	t.Helper()
	s := &server{behaviour: b}
	var udp net.PacketConn
	var tcp net.Listener
	for udp == nil { // The port that is free for TCP may be taken for UDP.
		var err error
		tcp, err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = tcp.Close() })
		udp, _ = net.ListenPacket("udp", tcp.Addr().String())
	}
	t.Cleanup(func() { _ = udp.Close() })
	s.address = netip.MustParseAddrPort(tcp.Addr().String())
	go func() { _ = dns.ActivateAndServe(nil, udp, s) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, s) }()
	return s
}

func (s *server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.asked = append(s.asked, query.Question[0].Name)
	if s.sendsStray {
		sendStrays(w, query)
	}
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative = s.authoritative
	switch {
	case s.silent:
		return
	case s.fails != 0:
		reply.Rcode = s.fails
	case s.truncates && w.LocalAddr().Network() == "udp":
		reply.Truncated = true
	default:
		s.answer(reply, query.Question[0])
	}
	_ = w.WriteMsg(reply)
}

// sendStrays sends half a header, and then denials that each differ from a true one in one point.
func sendStrays(w dns.ResponseWriter, query *dns.Msg) {
	_, _ = w.Write([]byte("short"))
	for _, spoil := range []func(*dns.Msg){
		func(m *dns.Msg) { m.Id++ },
		func(m *dns.Msg) { m.Response = false },
		func(m *dns.Msg) { m.Question[0].Name = "other.cloud.test." },
		func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeMX },
	} {
		stray := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
		stray.Authoritative = true
		spoil(stray)
		_ = w.WriteMsg(stray)
	}
}

func (b behaviour) answer(reply *dns.Msg, q dns.Question) {
	zone, nameServer := "cloud.test.", "ns.cloud.test."
	value := b.records[q.Name]
	if q.Name == nameServer {
		value = "127.0.0.1"
	}
	header := func(kind uint16) dns.RR_Header { return dns.RR_Header{Name: q.Name, Rrtype: kind, Class: q.Qclass} }
	switch ip, _ := netip.ParseAddr(value); {
	case q.Name == zone && q.Qtype == dns.TypeNS:
		reply.Answer = []dns.RR{&dns.NS{Hdr: header(dns.TypeNS), Ns: nameServer}}
	case ip.Is4() && q.Qtype == dns.TypeA:
		reply.Answer = []dns.RR{&dns.A{Hdr: header(dns.TypeA), A: ip.AsSlice()}}
	case ip.Is6() && q.Qtype == dns.TypeAAAA:
		reply.Answer = []dns.RR{&dns.AAAA{Hdr: header(dns.TypeAAAA), AAAA: ip.AsSlice()}}
	case strings.HasSuffix(value, "."):
		reply.Answer = []dns.RR{&dns.CNAME{Hdr: header(dns.TypeCNAME), Target: value}}
	case value == "":
		reply.Rcode = dns.RcodeNameError
	}
	if reply.Answer != nil {
		return
	}
	if !strings.HasSuffix(q.Name, "."+zone) {
		zone = "."
	}
	reply.Ns = []dns.RR{&dns.SOA{
		Hdr: dns.RR_Header{Name: zone, Rrtype: dns.TypeSOA, Class: q.Qclass, Ttl: b.denialTTL},
		Ns:  nameServer, Mbox: nameServer, Minttl: 86400,
	}}
}

func (s *server) become(b behaviour) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.behaviour = b
}

func (s *server) questions() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.asked)
}

// testSettings never give up on a question, so that a slow machine changes no result.
func testSettings(resolver, zoneServer *server) Settings {
	settings := DefaultSettings([]netip.AddrPort{resolver.address}, "cluster.local")
	settings.ZonePort = zoneServer.address.Port()
	settings.QueryTimeout, settings.AttemptTimeout = time.Hour, time.Hour
	settings.FirstPause, settings.LongestPause = time.Millisecond, 10*time.Millisecond
	return settings
}
