package sharedport

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// openedAtOnce is how many numbers are opened together. A cloud takes a while to open a port, and does so on a load
// balancer that carries traffic. So most pods should find their port open already.
const openedAtOnce = 10

// Openings returns the ports that a load balancer should have: those that are assigned, and spare ones as far as there
// is room. A port stays open when its Listener goes, so the result changes only when an assigned port is not open yet,
// when a protocol has gone out of use, or when the class changes.
func (p *Pool) Openings(balancer string) []Opening {
	var openings []Opening
	var unopened []Assignment
	for _, a := range p.Assigned {
		if a.Balancer != balancer || slices.ContainsFunc(openings, func(o Opening) bool { return o.Number == a.Number }) {
			continue
		}
		openings = append(openings, a.openings()...)
		if !p.isOpen(a) {
			unopened = append(unopened, a)
		}
	}
	spare := slices.Concat(p.spareOpenings(balancer), p.nextOpenings(unopened))
	room := max(p.PerBalancer-len(openings), 0)
	openings = append(openings, spare[:min(room, len(spare))]...)
	slices.SortFunc(openings, func(a, b Opening) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Protocol, b.Protocol))
	})
	return openings
}

// WithoutNewSpares returns those of a load balancer's openings that are assigned, or are open already.
func (p *Pool) WithoutNewSpares(balancer string, openings []Opening) []Opening {
	assigned := p.assignedNumbers()
	return slices.DeleteFunc(slices.Clone(openings), func(o Opening) bool { return !assigned[o.Number] && !slices.Contains(p.Open[balancer], o) })
}

// IsOpenFor reports whether all of a Listener's numbers are open.
func (p *Pool) IsOpenFor(listener string) bool {
	return !slices.ContainsFunc(p.Assigned, func(a Assignment) bool { return a.Listener == listener && !p.isOpen(a) })
}

// protocolsInUse returns the protocols that a Listener has on a load balancer, or has had there lately.
func (p *Pool) protocolsInUse(balancer string) map[corev1.Protocol]bool {
	assignments := slices.Clone(p.Assigned)
	for _, r := range p.Reserved {
		assignments = append(assignments, r.Assignment)
	}
	inUse := map[corev1.Protocol]bool{}
	for _, a := range assignments {
		for _, protocol := range a.Protocols {
			inUse[protocol] = inUse[protocol] || a.Balancer == balancer
		}
	}
	return inUse
}

// spareOpenings returns the open ports of a load balancer that a Listener could still get. Those that are reserved come
// first, so that they are the last to be closed for lack of room. A protocol that is no longer in use is closed, because
// some clouds refuse every change to a load balancer that has both TCP and UDP.
func (p *Pool) spareOpenings(balancer string) []Opening {
	assigned, inUse := p.assignedNumbers(), p.protocolsInUse(balancer)
	var reserved, others []Opening
	for _, o := range p.Open[balancer] {
		switch {
		case assigned[o.Number] || !p.inRange(o.Number) || !inUse[o.Protocol]:
		case slices.ContainsFunc(p.Reserved, func(r Reservation) bool { return r.Number == o.Number }):
			reserved = append(reserved, o)
		default:
			others = append(others, o)
		}
	}
	return append(reserved, others...)
}

// nextOpenings returns the spare ports to open along with unopened, so that each set of protocols gets a multiple of
// openedAtOnce numbers. A load balancer that carries only UDP thus gets no TCP port, which some clouds would refuse.
func (p *Pool) nextOpenings(unopened []Assignment) []Opening {
	if len(unopened) == 0 {
		return nil
	}
	var wanted [][]corev1.Protocol // one for each number to open
	for len(unopened) > 0 {
		protocols := unopened[0].Protocols
		others := slices.DeleteFunc(slices.Clone(unopened), func(a Assignment) bool { return slices.Equal(a.Protocols, protocols) })
		for opened := len(unopened) - len(others); opened%openedAtOnce != 0; opened++ {
			wanted = append(wanted, protocols)
		}
		unopened = others
	}
	var openings []Opening
	assigned, openOn := p.assignedNumbers(), p.openOn()
	for number := p.First; number <= p.Last && len(wanted) > 0; number++ {
		if !assigned[number] && openOn[number] == "" {
			openings = append(openings, Assignment{Need: Need{Protocols: wanted[0]}, Number: number}.openings()...)
			wanted = wanted[1:]
		}
	}
	return openings
}
