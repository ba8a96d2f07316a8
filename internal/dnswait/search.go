package dnswait

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// maxAliases limits the length of a chain of CNAME records.
	maxAliases = 8
	// maxSilences is how many attempts may get no reply before we conclude that a zone's servers are out of reach. Until
	// then a packet may just have been lost, and turning to the resolver could leave a denial in its cache.
	maxSilences = 2
)

// search is the wait for one name. Only its own goroutine uses it.
type search struct {
	name     string // absolute
	settings Settings
	zones    *cache.Expiring // a name's parent → zone; all searches share it

	// answered holds the names, of this one and its aliases, about which a zone's servers have answered.
	answered map[string]bool
	// silences counts the attempts that got no reply.
	silences int
	// missing is what the zone's servers lacked when they last answered. It is empty if they have not denied the name.
	missing string
	// resolverDue is when the resolver is asked even though the zone's servers deny the name.
	resolverDue time.Time
	// presentSince is when the zone's servers first had the name, or zero.
	presentSince time.Time
}

func newSearch(name string, settings Settings, zones *cache.Expiring) *search {
	return &search{name: name, settings: settings, zones: zones, answered: map[string]bool{}}
}

// inCluster reports whether the name is that of a Service. The resolver itself is the authority on those.
func (s *search) inCluster() bool {
	return strings.HasSuffix(s.name, ".svc."+dns.CanonicalName(s.settings.ClusterDomain))
}

// attempt looks the name up once.
func (s *search) attempt(ctx context.Context, now time.Time) Result {
	if s.inCluster() {
		return resultOf(s.settings.resolve(ctx, s.name), "")
	}
	found, missing := s.askZones(ctx)
	switch {
	case found == present:
		return s.confirm(ctx, now)
	case found == silent && s.silences < maxSilences:
		s.silences++
		return Result{}
	case found != absent:
		return resultOf(s.settings.resolve(ctx, s.name), ", and may be repeating that from its cache, since the controller gets no answer from the zone's own name servers")
	case s.missing == "":
		s.resolverDue = now.Add(s.settings.Distrust)
	}
	s.missing, s.presentSince = missing, time.Time{}
	// The resolver would cache a denial if we asked it now. But it may have records of its own that the zone will never
	// have, so it is asked now and then.
	if now.Before(s.resolverDue) {
		return Result{Obstacle: s.missing}
	}
	s.resolverDue = now.Add(s.settings.Distrust)
	if s.settings.resolve(ctx, s.name) != nil {
		return Result{Obstacle: s.missing}
	}
	return Result{Resolves: true}
}

// askZones follows the name through its aliases, and asks the servers of each one's zone. If the name is absent, it also
// says what is missing.
func (s *search) askZones(ctx context.Context) (presence, string) {
	name, subject := s.name, "it"
	for range maxAliases {
		z, err := s.zoneOf(ctx, name)
		answer := s.settings.askZone(ctx, z, name)
		if errors.Is(err, errSilent) {
			answer.presence = silent
		}
		if answer.presence == unknown || answer.presence == silent {
			if s.answered[name] && s.missing != "" {
				return absent, s.missing // The servers have answered before, so they are not out of reach for good.
			}
			return answer.presence, ""
		}
		s.answered[name] = true
		if answer.presence == absent {
			return absent, fmt.Sprintf("the name servers of the zone %s do not all have an address for %s", strings.TrimSuffix(z.name, "."), subject)
		}
		if answer.alias == "" {
			return present, ""
		}
		name, subject = answer.alias, strings.TrimSuffix(answer.alias, ".")+", of which it is an alias"
	}
	return absent, "its CNAME records form a loop, or too long a chain"
}

// confirm asks the resolver about a name that its zone has. The resolver may still hold a denial, if somebody else asked
// too early. That is waited out only if it ends within Settings.CacheGrace.
func (s *search) confirm(ctx context.Context, now time.Time) Result {
	s.missing = ""
	if s.presentSince.IsZero() {
		s.presentSince = now
	}
	err := s.settings.resolve(ctx, s.name)
	var denied denial
	errors.As(err, &denied)
	if err == nil || now.Sub(s.presentSince)+denied.cachedFor > s.settings.CacheGrace {
		return Result{Resolves: true}
	}
	return Result{Obstacle: "its zone has it now, but " + err.Error()}
}

// resultOf turns the resolver's answer into a result. remark is added to a denial.
func resultOf(err error, remark string) Result {
	switch {
	case err == nil:
		return Result{Resolves: true}
	case errors.As(err, new(denial)):
		return Result{Obstacle: err.Error() + remark}
	}
	return Result{Obstacle: err.Error()}
}
