package exposure

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
)

// ranges are the networks whose clients a load balancer admits.
type ranges []netip.Prefix

// nobody holds a range for each IP family that no client is in.
var nobody = map[corev1.IPFamily]netip.Prefix{
	corev1.IPv4Protocol: netip.MustParsePrefix("0.0.0.0/32"),
	corev1.IPv6Protocol: netip.MustParsePrefix("::/128"),
}

// parseRanges reads source ranges as people type them, with spaces, commas and bare IPs. With a problem, it still
// returns those that it has understood.
func parseRanges(typed ...string) (ranges, *explain.Problem) {
	const fix = "write each as 192.0.2.0/24 or 2001:db8::/32"
	var parsed ranges
	var problem *explain.Problem
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(typed, " "), ",", " ")) {
		network, err := netip.ParsePrefix(word)
		if ip, notIP := netip.ParseAddr(word); notIP == nil {
			network, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			problem = badOverride("the source range %.80q is not a network", word).WithFix(fix)
		} else {
			parsed = append(parsed, network.Masked())
		}
	}
	if problem == nil && len(parsed) == 0 {
		problem = badOverride("the list of source ranges has only empty items").WithFix(fix)
	}
	return parsed, problem
}

// covers reports whether every client of a network is in one of the ranges.
func (r ranges) covers(network netip.Prefix) bool {
	return network == nobody[familyOf(network)] ||
		slices.ContainsFunc(r, func(own netip.Prefix) bool { return own.Bits() <= network.Bits() && own.Contains(network.Addr()) })
}

// beyond returns those of the ranges that admit somebody whom limit does not.
func (r ranges) beyond(limit ranges) ranges {
	return slices.DeleteFunc(slices.Clone(r), limit.covers)
}

// intersect returns the ranges that admit exactly those whom both r and other admit.
func (r ranges) intersect(other ranges) ranges {
	var both ranges
	for _, network := range slices.Concat(r, other) {
		if r.covers(network) && other.covers(network) && !slices.Contains(both, network) {
			both = append(both, network)
		}
	}
	return both
}

// forFamilies returns the ranges for a Service that has these IP families. kube-proxy admits everybody of a family that
// has no range, so such a family gets one that admits nobody.
func (r ranges) forFamilies(families []corev1.IPFamily) ranges {
	for _, family := range families {
		if !slices.ContainsFunc(r, func(network netip.Prefix) bool { return familyOf(network) == family }) {
			r = append(slices.Clone(r), nobody[family])
		}
	}
	return r
}

func (r ranges) strings() []string {
	texts := make([]string, len(r))
	for i, network := range r {
		texts[i] = network.String()
	}
	return texts
}

func familyOf(network netip.Prefix) corev1.IPFamily {
	if network.Addr().Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}
