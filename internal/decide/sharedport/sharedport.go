// Package sharedport gives out the port numbers of shared load balancers, and leads each number to its Listener's pods.
//
// The Listeners of one namespace and one class form a pool. They share a range of numbers, and as many load balancers
// as those numbers need. A load balancer is a Service without a selector, so Kubernetes sends the traffic for each of
// its ports wherever an EndpointSlice says.
//
// The pool's ledger, a ConfigMap, records who has each number, and who had each freed one last. A number is written there
// before it is published, and each write names the ledger's resource version. So no number is given out twice, even while
// two controllers both think that they lead.
package sharedport

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Need is a port number that a Listener's pods serve. It needs one number on a load balancer, for all its protocols.
type Need struct {
	Name      string            `json:"name"` // of the first of the Listener's ports with this number
	Port      int32             `json:"port"`
	Protocols []corev1.Protocol `json:"protocols"` // sorted
}

// Assignment is a number on a load balancer that a Listener has for one of its needs.
type Assignment struct {
	Need

	Listener string `json:"listener"`
	Balancer string `json:"balancer"`
	Number   int32  `json:"-"` // It is the key in the ledger.
}

// SameNumber reports whether two assignments give the same number of the same load balancer to the same Listener.
func (a Assignment) SameNumber(b Assignment) bool {
	return a.Listener == b.Listener && a.Balancer == b.Balancer && a.Number == b.Number
}

// Opening is a port of a load balancer's Service.
type Opening struct {
	Number   int32
	Protocol corev1.Protocol
}

// Name returns the name by which Kubernetes matches the port with that of an EndpointSlice: "tcp-20000". A service
// mesh takes the prefix to mean that it need not look into the traffic.
func (o Opening) Name() string {
	return fmt.Sprintf("%s-%d", strings.ToLower(string(o.Protocol)), o.Number)
}

func (a Assignment) openings() []Opening {
	openings := make([]Opening, len(a.Protocols))
	for i, protocol := range a.Protocols {
		openings[i] = Opening{a.Number, protocol}
	}
	return openings
}

// OpeningsOf returns the ports that we have opened on a load balancer. It leaves out any that somebody else has added.
func OpeningsOf(balancer *corev1.Service) []Opening {
	var openings []Opening
	for _, port := range balancer.Spec.Ports {
		if o := (Opening{port.Port, port.Protocol}); o.Name() == port.Name {
			openings = append(openings, o)
		}
	}
	return openings
}

// PoolName returns the name of a class in the form that starts the names of its load balancers. Stored objects carry
// the result, so it must never change.
func PoolName(class string) string {
	const longest = 50 // It leaves room for "-shared-65535" in the 63 characters of a Service's name.
	name := v1alpha1.ServiceName(class)
	if len(name) <= longest {
		return name
	}
	digest := sha256.Sum256([]byte(class))
	return fmt.Sprintf("%.37s-%x", name, digest[:6])
}

// BalancerName returns the name of a pool's load balancer. They are counted from 1.
func BalancerName(pool string, index int) string {
	return fmt.Sprintf("%s-shared-%d", pool, index)
}

var balancerName = regexp.MustCompile(`^(.+)-shared-([1-9][0-9]{0,4})$`)

// PoolOf returns the pool and the index that the name of a load balancer holds, or "" if it is no such name.
func PoolOf(balancer string) (pool string, index int) {
	match := balancerName.FindStringSubmatch(balancer)
	if match == nil {
		return "", 0
	}
	index, _ = strconv.Atoi(match[2]) // The pattern admits only small numbers.
	return match[1], index
}

// IsBalancer reports whether we have made a Service as a shared load balancer. Its label must match its name, so that a
// copy under another name does not count.
func IsBalancer(service *corev1.Service) bool {
	label := service.Labels[v1alpha1.LabelSharedByClass]
	if label == "" {
		return false
	}
	pool, _ := PoolOf(service.Name)
	return pool == label
}
