package sharedport

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pool is what is known about the numbers of one namespace and class.
type Pool struct {
	Name        string // see PoolName
	First, Last int32
	PerBalancer int
	// OneBalancer means that a full load balancer gets no sibling.
	OneBalancer bool

	// Open holds the ports of each load balancer that exists.
	Open map[string][]Opening
	// Assigned holds the numbers that Listeners have.
	Assigned []Assignment
	// Reserved holds the numbers that clients may still know as a Listener's. No other Listener gets them.
	Reserved []Reservation

	published map[int32]bool // the assigned numbers that stand in their Listener's status
}

// Reservation is a number that a Listener has had, and should get back.
type Reservation struct {
	Assignment

	// FreedAt is zero if the number is known only from a hint (see Hint). Its Balancer and Protocols are then unknown too.
	FreedAt metav1.Time `json:"freedAt,omitzero"`
}

func (p *Pool) inRange(number int32) bool {
	return p.First <= number && number <= p.Last
}

// openOn returns, for each number that is open, a load balancer that has it.
func (p *Pool) openOn() map[int32]string {
	balancers := map[int32]string{}
	for balancer, openings := range p.Open {
		for _, o := range openings {
			balancers[o.Number] = max(balancers[o.Number], balancer) // The order of the map must not matter.
		}
	}
	return balancers
}

func (p *Pool) isOpen(a Assignment) bool {
	return !slices.ContainsFunc(a.openings(), func(o Opening) bool { return !slices.Contains(p.Open[a.Balancer], o) })
}

func (p *Pool) assignedNumbers() map[int32]bool {
	numbers := make(map[int32]bool, len(p.Assigned))
	for _, a := range p.Assigned {
		numbers[a.Number] = true
	}
	return numbers
}

// holderOf returns who has a number or has reserved it, or "".
func (p *Pool) holderOf(number int32) string {
	for _, a := range p.Assigned {
		if a.Number == number {
			return a.Listener
		}
	}
	for _, r := range p.Reserved {
		if r.Number == number {
			return r.Listener
		}
	}
	return ""
}

// Published returns those of assignments that stand in their Listener's status.
func (p *Pool) Published(assignments []Assignment) []Assignment {
	return slices.DeleteFunc(slices.Clone(assignments), func(a Assignment) bool { return !p.published[a.Number] })
}

// Carries reports whether a Listener has a number on a load balancer.
func (p *Pool) Carries(balancer string) bool {
	return slices.ContainsFunc(p.Assigned, func(a Assignment) bool { return a.Balancer == balancer })
}

// Hold gives a Listener the numbers that Choose has found, and frees its others. One that its status still publishes is
// freed only by a later call, once it does not.
func (p *Pool) Hold(listener string, chosen []Assignment, now metav1.Time) {
	isChosen := func(number int32) bool {
		return slices.ContainsFunc(chosen, func(a Assignment) bool { return a.Number == number })
	}
	p.Reserved = slices.DeleteFunc(p.Reserved, func(r Reservation) bool { return isChosen(r.Number) })
	var assigned []Assignment
	for _, a := range p.Assigned {
		switch {
		case isChosen(a.Number):
		case a.Listener == listener && !p.published[a.Number]:
			p.Reserved = append(p.Reserved, Reservation{a, now})
		default:
			assigned = append(assigned, a)
		}
	}
	p.Assigned = slices.Concat(assigned, chosen)
}
