package sharedport

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Shortage says why a Listener cannot have a number for each of its needs.
type Shortage int

// The shortages.
const (
	NoShortage Shortage = iota
	// RangeFull means that too few numbers are free.
	RangeFull
	// BalancerFull means that the numbers would be there, but no load balancer that the Listener may use has room.
	BalancerFull
)

// Choose returns the assignments that a Listener should have. They are all on one load balancer, because a pod has one
// address for all its ports. After a shortage, they are only those that it has already.
func (p *Pool) Choose(listener string, needs []Need) ([]Assignment, Shortage) {
	kept, missing, grown := p.keep(listener, needs)
	if len(missing) == 0 && !grown {
		return kept, NoShortage
	}
	c := p.newChooser(listener)
	for _, balancer := range c.balancers(kept) {
		if !c.hasRoom(balancer, needs) {
			continue
		}
		if chosen, ok := c.pick(balancer, missing); ok {
			return append(withProtocolsOf(needs, kept), chosen...), NoShortage
		}
	}
	if _, ok := c.pick("", missing); ok {
		return kept, BalancerFull
	}
	return kept, RangeFull
}

// keep matches the Listener's assignments with its needs, and returns the needs that have none. Like the API server with
// node ports, it matches by number first and then by name, so that a port keeps its assignment when either one changes.
// If a need has gained a protocol, grown is true, and its assignment keeps the old protocols until there is room.
func (p *Pool) keep(listener string, needs []Need) (kept []Assignment, missing []Need, grown bool) {
	own := p.assignmentsOf(listener)
	missing = slices.Clone(needs)
	for _, matches := range []func(Assignment, Need) bool{
		func(a Assignment, n Need) bool { return a.Port == n.Port },
		func(a Assignment, n Need) bool { return a.Name == n.Name },
	} {
		missing = slices.DeleteFunc(missing, func(n Need) bool {
			i := slices.IndexFunc(own, func(a Assignment) bool { return matches(a, n) })
			if i < 0 {
				return false
			}
			a := own[i]
			if len(n.Protocols) > len(a.Protocols) {
				grown, n.Protocols = true, a.Protocols
			}
			a.Need = n
			kept, own = append(kept, a), slices.Delete(own, i, i+1)
			return true
		})
	}
	return kept, missing, grown
}

// assignmentsOf returns a Listener's assignments on one load balancer. An edit to the ledger can
// leave it with two for one need. The one that has been published then comes first, and decides the load balancer.
func (p *Pool) assignmentsOf(listener string) []Assignment {
	var published, others []Assignment
	for _, a := range p.Assigned {
		switch {
		case a.Listener != listener:
		case p.published[a.Number]:
			published = append(published, a)
		default:
			others = append(others, a)
		}
	}
	slices.SortFunc(others, func(a, b Assignment) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Balancer, b.Balancer))
	})
	own := slices.Concat(published, others)
	if len(own) == 0 {
		return nil
	}
	balancer := own[0].Balancer
	return slices.DeleteFunc(own, func(a Assignment) bool { return a.Balancer != balancer })
}

func withProtocolsOf(needs []Need, kept []Assignment) []Assignment {
	kept = slices.Clone(kept)
	for i, a := range kept {
		kept[i].Need = needs[slices.IndexFunc(needs, func(n Need) bool { return n.Port == a.Port })]
	}
	return kept
}

// chooser finds new numbers for one Listener.
type chooser struct {
	*Pool

	listener string
	openOn   map[int32]string
	taken    map[int32]bool // assigned, or reserved for another Listener
	own      []Reservation  // those that the Listener can have back, starting with the latest
	others   []Reservation  // those of other Listeners
}

func (p *Pool) newChooser(listener string) *chooser {
	c := &chooser{Pool: p, listener: listener, openOn: p.openOn(), taken: p.assignedNumbers()}
	for _, r := range p.Reserved {
		r.Balancer = cmp.Or(r.Balancer, c.openOn[r.Number])
		switch {
		case c.taken[r.Number] || !p.inRange(r.Number):
		case r.Listener == listener:
			c.own = append(c.own, r)
		default:
			c.others, c.taken[r.Number] = append(c.others, r), true
		}
	}
	slices.SortStableFunc(c.own, func(a, b Reservation) int { return b.FreedAt.Compare(a.FreedAt.Time) })
	return c
}

// balancers returns the load balancers that the Listener may use, starting with the best.
func (c *chooser) balancers(kept []Assignment) []string {
	if len(kept) > 0 {
		return []string{kept[0].Balancer}
	}
	inUse := sets.KeySet(c.Open)
	for _, a := range c.Assigned {
		inUse.Insert(a.Balancer)
	}
	indexes := map[int]bool{}
	for balancer := range inUse {
		_, index := PoolOf(balancer)
		indexes[index] = true
	}
	var balancers []string
	for _, index := range slices.Sorted(maps.Keys(indexes)) {
		balancers = append(balancers, BalancerName(c.Name, index))
	}
	unused := 1
	for indexes[unused] {
		unused++
	}
	balancers = append(balancers, BalancerName(c.Name, unused))
	if c.OneBalancer {
		return balancers[:1]
	}
	if len(c.own) > 0 && c.own[0].Balancer != "" {
		balancers = slices.Insert(balancers, 0, c.own[0].Balancer)
	}
	return balancers
}

// hasRoom reports whether a load balancer can take all of the Listener's needs. The ports that are reserved for other
// Listeners count as used, so that those can come back to the same address.
func (c *chooser) hasRoom(balancer string, needs []Need) bool {
	used := map[int32]int{} // how many ports each number takes
	for _, a := range c.Assigned {
		if a.Balancer == balancer && a.Listener != c.listener {
			used[a.Number] = len(a.Protocols)
		}
	}
	for _, r := range c.others {
		if r.Balancer == balancer {
			used[r.Number] = max(len(r.Protocols), 1)
		}
	}
	room := c.PerBalancer
	for _, ports := range used {
		room -= ports
	}
	for _, n := range needs {
		room -= len(n.Protocols)
	}
	return room >= 0
}

// pick finds a number on a load balancer for each need. A need gets back the number that it has had. The others get
// consecutive numbers if the range has such a run, because a server such as an FTP server is told only its first and last port.
func (c *chooser) pick(balancer string, needs []Need) ([]Assignment, bool) {
	var chosen []Assignment
	taken := maps.Clone(c.taken)
	take := func(n Need, number int32) {
		chosen, taken[number] = append(chosen, Assignment{n, c.listener, balancer, number}), true
	}
	needs = slices.DeleteFunc(slices.Clone(needs), func(n Need) bool {
		i := slices.IndexFunc(c.own, func(r Reservation) bool { return r.Name == n.Name && !taken[r.Number] })
		if i >= 0 {
			take(n, c.own[i].Number)
		}
		return i >= 0
	})
	for len(needs) > 0 {
		run := needs
		number := c.bestRun(balancer, run, taken)
		if number == 0 {
			run = needs[:1]
			number = c.bestRun(balancer, run, taken)
		}
		if number == 0 {
			return nil, false
		}
		for _, n := range run {
			take(n, number)
			number++
		}
		needs = needs[len(run):]
	}
	return chosen, true
}

// bestRun returns the first of as many consecutive free numbers as there are needs, or zero. Of several such runs, it
// takes the lowest that needs the fewest changes to load balancers.
func (c *chooser) bestRun(balancer string, needs []Need, taken map[int32]bool) int32 {
	best, fewest := int32(0), math.MaxInt
	for first := c.First; first <= c.Last && fewest > 0; first++ {
		if changes, free := c.changesFor(balancer, needs, first, taken); free && changes < fewest {
			best, fewest = first, changes
		}
	}
	return best
}

// changesFor counts the ports to open and to close, if needs get the numbers from first on.
func (c *chooser) changesFor(balancer string, needs []Need, first int32, taken map[int32]bool) (changes int, free bool) {
	a := Assignment{Balancer: balancer, Number: first}
	for _, a.Need = range needs {
		switch {
		case taken[a.Number] || !c.inRange(a.Number):
			return 0, false
		case c.openOn[a.Number] == "":
			changes++
		case !c.isOpen(a):
			changes += 2 // It is open for another protocol, or on a sibling.
		}
		a.Number++
	}
	return changes, true
}
