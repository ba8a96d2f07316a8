package sharedport

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Storage format 2 has no ledger. It records each number in a "number slice", an EndpointSlice that is named after the load
// balancer and the number, and leads to all pods of the number's Listener. This file reads those.

// ReadNumberSlice returns what an EndpointSlice records, and whether it is a number slice.
func ReadNumberSlice(slice *discoveryv1.EndpointSlice) (Assignment, bool) {
	a := Assignment{Listener: slice.Annotations[v1alpha1.GroupName+"/listener-name"]}
	name := strings.TrimSuffix(slice.Name, familySuffix[corev1.IPv6Protocol])
	dash := strings.LastIndex(name, "-")
	number, err := strconv.ParseUint(name[dash+1:], 10, 16)
	a.Balancer, a.Number = name[:max(dash, 0)], int32(number)
	if pool, _ := PoolOf(a.Balancer); err != nil || pool == "" || a.Listener == "" {
		return Assignment{}, false
	}
	portName, port, _ := strings.Cut(slice.Annotations[v1alpha1.GroupName+"/port"], "=") // "http=8080"
	own, _ := strconv.ParseUint(port, 10, 16)                                            // With zero, only the name can match.
	a.Name, a.Port = portName, int32(own)
	for _, p := range slice.Ports {
		a.Protocols = append(a.Protocols, *p.Protocol) // The API server fills it in.
	}
	return a, true
}

// Import keeps the number of a number slice for its Listener, unless the pool knows that number already.
func (p *Pool) Import(a Assignment, now metav1.Time) {
	if p.holderOf(a.Number) == "" {
		p.Reserved = append(p.Reserved, Reservation{a, now})
	}
}

// Replaces reports whether a pod's slice leads the number of a number slice to one of its endpoints.
func Replaces(slice *discoveryv1.EndpointSlice, a Assignment, endpoint discoveryv1.Endpoint) bool {
	return slice.Labels[discoveryv1.LabelServiceName] == a.Balancer && slices.Equal(slice.Endpoints[0].Addresses, endpoint.Addresses) &&
		slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == Opening{a.Number, *p.Protocol}.Name() })
}
