// Package address says where a Node, a Service, a Route or a Gateway can be reached. It does no I/O.
//
// An address is a string that holds an IP or a host name. The functions that find addresses return only valid
// ones, so what they return is safe as a file name.
package address

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// hostName allows capitals, underscores and a final dot, because clouds and kubelets report such names, and resolvers
// accept them.
var hostName = regexp.MustCompile(`^([\w][\w-]{0,62}\.)*[\w][\w-]{0,62}\.?$`)

// Valid reports whether text is an IP or a host name.
func Valid(text string) bool {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Zone() == ""
	}
	return len(text) <= 253 && hostName.MatchString(text)
}

// TypeOf tells an IP from a host name.
func TypeOf(address string) v1alpha1.AddressType {
	if _, err := netip.ParseAddr(address); err == nil {
		return v1alpha1.AddressTypeIP
	}
	return v1alpha1.AddressTypeHostname
}

// KeepOrder returns the addresses of current without duplicates. Those that are also in previous come first, in the
// order that they have there. Servers use the first address, so it must stay first for as long as it is valid.
func KeepOrder(previous, current []string) []string {
	left := sets.New(current...)
	var ordered []string
	for _, address := range slices.Concat(previous, current) {
		if left.Has(address) {
			ordered = append(ordered, address)
			left.Delete(address)
		}
	}
	return ordered
}

// usable returns an error if an address is malformed, or is an IP whose family is not among families. If families is
// empty, every family is allowed.
func usable(address string, families []corev1.IPFamily) error {
	if !Valid(address) {
		return fmt.Errorf("%.80q is neither an IP nor a host name", address)
	}
	if TypeOf(address) == v1alpha1.AddressTypeHostname || len(families) == 0 {
		return nil
	}
	family := corev1.IPv6Protocol
	if netip.MustParseAddr(address).Unmap().Is4() {
		family = corev1.IPv4Protocol
	}
	if !slices.Contains(families, family) {
		return fmt.Errorf("%s is %s, which the Service does not serve (see spec.ipFamilies in the class's serviceOverrides)", address, family)
	}
	return nil
}

// first returns the first usable candidate. If there is none, its error says why the first one was not.
func first(candidates []string, families []corev1.IPFamily) (string, error) {
	var refusal error
	for _, candidate := range candidates {
		if candidate == "" {
			continue
		}
		err := usable(candidate, families)
		if err == nil {
			return candidate, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return "", refusal
}
