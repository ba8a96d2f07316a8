package dnswait

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/cache"
)

const db = "db.cloud.test."

func TestSearch(t *testing.T) {
	has := map[string]string{db: "192.0.2.1"}
	var (
		zoneLacks, zoneHas = behaviour{authoritative: true}, behaviour{authoritative: true, records: has}
		lacks, knows       = behaviour{denialTTL: 900}, behaviour{records: has}
		refuses            = behaviour{fails: dns.RcodeRefused}
	)
	aliasOf := func(target string) behaviour {
		return behaviour{authoritative: true, records: map[string]string{db: target}}
	}
	// A step is one attempt. An empty obstacle means that the name resolves.
	type step struct {
		after          time.Duration
		zone, resolver behaviour
		obstacle       string
		asksResolver   bool // about the name itself
	}
	for name, steps := range map[string][]step{
		"the resolver hears of a name only once its zone has it": {
			{0, zoneLacks, lacks, "the zone cloud.test do not all have an address for it", false},
			{time.Minute, zoneHas, knows, "", true},
		},
		"a denial that is cached for minutes is not waited for": {{0, zoneHas, lacks, "", true}},
		"a denial that is about to expire is waited for": {
			{0, zoneHas, behaviour{denialTTL: 30}, "its zone has it now", true},
			{31 * time.Second, zoneHas, knows, "", true},
		},
		"a short denial that a cache further up renews is not waited for": {
			{0, zoneHas, behaviour{denialTTL: 30}, "its zone has it now", true},
			{31 * time.Second, zoneHas, behaviour{denialTTL: 30}, "", true},
		},
		"the resolver decides if the zone's servers refuse": {
			{0, refuses, lacks, "gets no answer from the zone's own name servers", true},
			{time.Second, refuses, knows, "", true},
		},
		"the resolver decides if the zone's servers are no authority": {{0, lacks, knows, "", true}},
		"one failure of the zone's servers does not spoil the cache": {
			{0, zoneLacks, lacks, "the zone cloud.test", false},
			{time.Second, refuses, lacks, "the zone cloud.test", false},
		},
		"a record that only the resolver has is found in the end": {
			{0, zoneLacks, lacks, "the zone cloud.test", false},
			{5 * time.Minute, zoneLacks, lacks, "the zone cloud.test", true},
			{6 * time.Minute, zoneLacks, knows, "the zone cloud.test", false},
			{10 * time.Minute, zoneLacks, knows, "", true},
		},
		"an alias waits for its target": {{0, aliasOf("nlb.cloud.test."), lacks, "nlb.cloud.test, of which it is an alias", false}},
		"an alias of a private name is left to the resolver": {
			{0, zoneLacks, lacks, "the zone cloud.test", false},
			{time.Second, aliasOf("nlb.internal."), knows, "", true},
		},
		"an alias of itself": {{0, aliasOf(db), lacks, "loop", false}},
		"only an IPv6 address": {
			{0, behaviour{authoritative: true, records: map[string]string{db: "2001:db8::1"}}, behaviour{records: map[string]string{db: "2001:db8::1"}}, "", true},
		},
		"a resolver that fails":      {{0, zoneHas, behaviour{fails: dns.RcodeServerFailure}, "the error ServerFailure", true}},
		"an answer that needs TCP":   {{0, behaviour{authoritative: true, records: has, truncates: true}, knows, "", true}},
		"a reply to another message": {{0, behaviour{authoritative: true, records: has, sendsStray: true}, knows, "", true}},
	} {
		t.Run(name, func(t *testing.T) {
			resolver, zoneServer := newServer(t, lacks), newServer(t, zoneLacks)
			s, start := newSearch(db, testSettings(resolver, zoneServer), cache.NewExpiring()), time.Now()
			for _, step := range steps {
				resolver.become(step.resolver)
				zoneServer.become(step.zone)
				before := len(resolver.questions())
				result := s.attempt(t.Context(), start.Add(step.after))
				assert.Equal(t, step.obstacle == "", result.Resolves, "after %s: %s", step.after, result.Obstacle)
				assert.Contains(t, result.Obstacle, step.obstacle)
				if asked := resolver.questions()[before:]; step.asksResolver {
					assert.Contains(t, asked, db)
				} else {
					assert.NotContains(t, asked, db)
				}
			}
		})
	}
}

func TestNamesThatOnlyTheResolverCanKnow(t *testing.T) {
	for _, name := range []string{"web.db.svc.cluster.local.", "node-1.", "node-1.internal."} {
		resolver, zoneServer := newServer(t, behaviour{records: map[string]string{name: "192.0.2.1"}}), newServer(t, behaviour{authoritative: true})
		result := newSearch(name, testSettings(resolver, zoneServer), cache.NewExpiring()).attempt(t.Context(), time.Now())
		assert.True(t, result.Resolves, name)
		assert.Empty(t, zoneServer.questions(), name)
	}
}

func TestSilentResolver(t *testing.T) {
	resolver := newServer(t, behaviour{silent: true})
	settings := testSettings(resolver, resolver)
	settings.QueryTimeout = time.Millisecond
	s := newSearch(db, settings, cache.NewExpiring())
	s.silences = maxSilences
	assert.Equal(t, Result{Obstacle: errSilent.Error()}, s.attempt(t.Context(), time.Now()))
}

func TestNextResolverIsAskedIfOneFails(t *testing.T) {
	failing, working := newServer(t, behaviour{fails: dns.RcodeServerFailure}), newServer(t, behaviour{records: map[string]string{db: "192.0.2.1"}})
	settings := testSettings(failing, failing)
	settings.Resolvers = append(settings.Resolvers, working.address)
	assert.NoError(t, settings.resolve(t.Context(), db))
}

func TestNameIsAbsentWhileOneServerLacksIt(t *testing.T) {
	has, lacks, mute := zoneAnswer{presence: present}, zoneAnswer{presence: absent}, zoneAnswer{presence: silent}
	assert.Equal(t, lacks, combine([]zoneAnswer{has, lacks, has, mute}))
	assert.Equal(t, has, combine([]zoneAnswer{mute, has, mute}))
	assert.Zero(t, combine(nil))
}

func TestResolversIn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "resolv.conf")
	assert.Empty(t, ResolversIn(file))
	require.NoError(t, os.WriteFile(file, []byte("# nameserver 192.0.2.9\nsearch a b\nnameserver 192.0.2.1\nnameserver\nnameserver\t2001:db8::1 # v6"), 0o600))
	assert.Equal(t, []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:53"), netip.MustParseAddrPort("[2001:db8::1]:53")}, ResolversIn(file))
}

func TestFirstLostPacketsDoNotSpoilTheCache(t *testing.T) {
	resolver := newServer(t, behaviour{records: map[string]string{db: "192.0.2.1"}})
	settings := testSettings(resolver, newServer(t, behaviour{silent: true}))
	s := newSearch(db, settings, cache.NewExpiring())
	_, err := s.zoneOf(t.Context(), db) // The zone is then remembered, so the short timeout hits only its server.
	require.NoError(t, err)
	s.settings.QueryTimeout = time.Millisecond
	for range maxSilences {
		assert.Zero(t, s.attempt(t.Context(), time.Now()))
	}
	assert.NotContains(t, resolver.questions(), db)
	assert.NotZero(t, s.attempt(t.Context(), time.Now()), "a firewall must not keep us from the resolver for good")
}
