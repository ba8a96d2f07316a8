// Package gatewayport finds the port on which a Gateway serves a route. It does no I/O.
//
// In this package, a listener is an item of a Gateway's spec.listeners. A route's status says only that some listener
// has accepted the route, so we must work out from the Gateway which one it is.
package gatewayport

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Route describes a TLSRoute or HTTPRoute that asks to be attached to a Gateway.
type Route struct {
	Rule            *v1alpha1.Gateway
	Namespace       string
	NamespaceLabels map[string]string
	Host            string
	// PublishedPort is the port that its clients have been told, or zero.
	PublishedPort int32
}

// Choice is the port to publish for a route, once the Gateway has accepted it.
type Choice struct {
	Port int32
	// Excluded is set if the allowedRoutes of every listener leave the route out, and says how.
	Excluded string
}

// matchingListeners returns the listeners that have the section name, protocol and host of a route. It fails if there is none.
func matchingListeners(gateway *gatewayv1.Gateway, rule *v1alpha1.Gateway, host string) ([]gatewayv1.Listener, error) {
	var matching []gatewayv1.Listener
	var all []string
	for _, l := range gateway.Spec.Listeners {
		all = append(all, fmt.Sprintf("%s (%s, %s)", l.Name, l.Protocol, hostPattern(l)))
		named := rule.ParentRef.SectionName == "" || rule.ParentRef.SectionName == string(l.Name)
		speaks := string(l.Protocol) == string(rule.Protocol) ||
			rule.Protocol == v1alpha1.GatewayProtocolHTTP && l.Protocol == gatewayv1.HTTPSProtocolType
		if named && speaks && hostMatch(l, host) > 0 {
			matching = append(matching, l)
		}
	}
	if len(matching) > 0 {
		return matching, nil
	}
	wanted := "listener"
	if rule.ParentRef.SectionName != "" {
		wanted = fmt.Sprintf("listener %q", rule.ParentRef.SectionName)
	}
	return nil, fmt.Errorf("it has no %s for %s to %s, only %s", wanted, rule.Protocol, host, strings.Join(all, ", "))
}

// Choose returns the port on which gateway serves route. It fails if the Gateway has no working listener for it.
func Choose(gateway *gatewayv1.Gateway, route Route) (Choice, error) {
	matching, err := matchingListeners(gateway, route.Rule, route.Host)
	if err != nil {
		return Choice{}, err
	}
	allowing, exclusions := dropObjectionable(matching, func(l gatewayv1.Listener) string { return exclusion(gateway, l, route) })
	if len(allowing) == 0 {
		// Only the Gateway decides whether to reject the route, so this is no error. If it does, Excluded tells the
		// user why.
		return Choice{Port: choose(gateway, matching, route), Excluded: exclusions}, nil
	}
	possible, faults := dropObjectionable(allowing, func(l gatewayv1.Listener) string { return fault(gateway, l) })
	if len(possible) == 0 {
		return Choice{}, errors.New(faults)
	}
	return Choice{Port: choose(gateway, possible, route)}, nil
}

// dropObjectionable returns the listeners to which there is no objection, and a sentence with the objections to the
// others.
func dropObjectionable(listeners []gatewayv1.Listener, objection func(gatewayv1.Listener) string) ([]gatewayv1.Listener, string) {
	var kept []gatewayv1.Listener
	var objections []string
	for _, l := range listeners {
		if why := objection(l); why != "" {
			objections = append(objections, fmt.Sprintf("its listener %q %s", l.Name, why))
		} else {
			kept = append(kept, l)
		}
	}
	return kept, strings.Join(objections, ", and ")
}

// choose picks among the listeners that take the route. The published port stays for as long as it works, since running
// servers have advertised it.
func choose(gateway *gatewayv1.Gateway, possible []gatewayv1.Listener, route Route) int32 {
	if slices.ContainsFunc(possible, func(l gatewayv1.Listener) bool { return l.Port == route.PublishedPort }) {
		return route.PublishedPort
	}
	for _, l := range possible {
		if !shadowed(gateway, l, possible, route.Host) && failed(gateway, l, gatewayv1.ListenerConditionProgrammed) == nil {
			return l.Port
		}
	}
	return possible[0].Port
}

// shadowed reports whether another listener on the port of l matches host more closely, and does not take the
// route. Many Gateways then give that listener all of the host's requests.
func shadowed(gateway *gatewayv1.Gateway, l gatewayv1.Listener, possible []gatewayv1.Listener, host string) bool {
	closest := l
	for _, other := range gateway.Spec.Listeners {
		if other.Port == l.Port && hostMatch(other, host) > hostMatch(closest, host) {
			closest = other
		}
	}
	return !slices.ContainsFunc(possible, func(p gatewayv1.Listener) bool { return p.Name == closest.Name })
}

// fault says why the Gateway's controller has refused a listener. It is empty if it has not, or not yet decided.
func fault(gateway *gatewayv1.Gateway, l gatewayv1.Listener) string {
	c := failed(gateway, l, gatewayv1.ListenerConditionAccepted)
	if c == nil || c.Reason == string(gatewayv1.ListenerReasonPending) {
		return ""
	}
	return fmt.Sprintf("was refused by the Gateway's controller (%s: %.200s)", c.Reason, c.Message)
}

// failed returns a condition of a listener if the Gateway's controller has set it to False.
func failed(gateway *gatewayv1.Gateway, l gatewayv1.Listener, condition gatewayv1.ListenerConditionType) *metav1.Condition {
	for _, status := range gateway.Status.Listeners {
		if status.Name == l.Name && meta.IsStatusConditionFalse(status.Conditions, string(condition)) {
			return meta.FindStatusCondition(status.Conditions, string(condition))
		}
	}
	return nil
}

func hostPattern(l gatewayv1.Listener) string {
	return string(ptr.Deref(l.Hostname, "*"))
}

// hostMatch is zero if a listener is not for host, and otherwise higher the more closely its hostname matches.
func hostMatch(l gatewayv1.Listener, host string) int {
	pattern := hostPattern(l)
	if pattern == host {
		return len(host) + 1
	}
	if suffix, wildcard := strings.CutPrefix(pattern, "*"); wildcard && strings.HasSuffix(host, suffix) {
		return len(pattern)
	}
	return 0
}
