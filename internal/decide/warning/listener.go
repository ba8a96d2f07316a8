package warning

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// variable matches a template variable such as {pod}. It is safe to use on JSON, because the brace that opens a JSON
// object is followed by a quote, and so does not match.
var variable = regexp.MustCompile(`(?i)\{ *(listener|namespace|pod|ordinal|node) *\}`)

// UnfilledVariables warns of template variables in fields that are not templates, where they are never filled in.
func UnfilledVariables(l *v1alpha1.Listener, class *v1alpha1.ListenerClass) []*explain.Problem {
	var warnings []*explain.Problem
	check := func(place explain.Object, field, text string) {
		if found := variable.FindString(text); found != "" {
			warnings = append(warnings, explain.Broken(v1alpha1.ReasonSettingIgnored, place, "%s in %s is not filled in", found, field).
				WithFix("only serviceAnnotationTemplates, advertisedHost and a route's host take variables, so use one of those"))
		}
	}
	ofClass := fmt.Sprintf(" of ListenerClass %q", class.Name)
	check(explain.Class(class.Name), "serviceAnnotations"+ofClass, strings.Join(slices.Sorted(maps.Values(class.Spec.ServiceAnnotations)), "\n"))
	if overrides := class.Spec.ServiceOverrides; overrides != nil {
		check(explain.Class(class.Name), "serviceOverrides"+ofClass, string(overrides.Raw))
	}
	var own []byte
	for _, override := range l.Spec.ObjectOverrides {
		own = append(own, override.Raw...)
	}
	check(explain.Listener(l.Name), "objectOverrides", string(own))
	return warnings
}

// UnmetPreference warns if a class's preferredAddressType is IP or Hostname, and the Listener has no address of that
// type.
func UnmetPreference(class *v1alpha1.ListenerClass, addresses []v1alpha1.IngressAddress) *explain.Problem {
	wanted := v1alpha1.AddressType(class.Spec.PreferredAddressType)
	if len(addresses) == 0 || wanted != v1alpha1.AddressTypeIP && wanted != v1alpha1.AddressTypeHostname ||
		slices.ContainsFunc(addresses, func(a v1alpha1.IngressAddress) bool { return a.AddressType == wanted }) {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Class(class.Name),
		"preferredAddressType: %s of ListenerClass %q has no effect, because there is only %s", wanted, class.Name, addresses[0].Address).
		WithFix("remove it, or set advertisedHost to the address that clients should get")
}

// UnusedAdvertisedPort warns if a class's advertisedPorts has a name that is none of a Listener's ports, and lacks one that
// is. A class may well serve Listeners that have only some of its names.
func UnusedAdvertisedPort(l *v1alpha1.Listener, class *v1alpha1.ListenerClass) *explain.Problem {
	ports, _ := portlist.Check(l)
	if !slices.ContainsFunc(ports, func(p v1alpha1.ListenerPort) bool { return !exposure.AdvertisesPort(class, p.Name) }) {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(class.Spec.AdvertisedPorts)) {
		if portlist.Index(ports, userinput.Normalize(key)) < 0 {
			return explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Class(class.Name),
				"advertisedPorts of ListenerClass %q names the port %.80q, and the Listener has %s", class.Name, key, portlist.Names(ports)).
				WithFix("correct the name in the class or in the pod")
		}
	}
	return nil
}

// EndpointConflict explains an endpoint that another Listener publishes too.
func EndpointConflict(endpoint string, other *v1alpha1.Listener) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonEndpointConflict, explain.Listener(other.Name),
		"Listener %q publishes %s too, so its clients reach at most one of the two", other.Name, endpoint).
		WithFix("give each its own host (with {listener} in advertisedHost) or its own port")
}
