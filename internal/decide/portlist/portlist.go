// Package portlist checks and names the ports of a Listener.
package portlist

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// MaxPorts is far above real use. It keeps every object that we write well under the API server's limit on size.
const MaxPorts = 100

var protocols = []string{"TCP", "UDP", "SCTP"}

// Check returns a Listener's ports with the protocol spelled out and a distinct, valid name for each.
func Check(l *v1alpha1.Listener) ([]v1alpha1.ListenerPort, *explain.Problem) {
	invalid := func(format string, args ...any) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonInvalidPorts, explain.Listener(l.Name), format, args...)
	}
	given := l.Spec.Ports
	if len(given) > MaxPorts {
		return nil, invalid("there are %d ports, and the limit is %d", len(given), MaxPorts).WithFix("expose fewer, or split them over several Listeners")
	}
	var ports []v1alpha1.ListenerPort
	for _, p := range given {
		p = tidy(p)
		if slices.ContainsFunc(ports, func(q v1alpha1.ListenerPort) bool { return q.Name == p.Name && q.Protocol != p.Protocol }) {
			p.Name = WithProtocol(p.Name, p.Protocol) // A Service and the volume's files need distinct names.
			if slices.ContainsFunc(given, func(q v1alpha1.ListenerPort) bool { return userinput.Normalize(q.Name) == p.Name }) {
				return nil, invalid("two ports share a name, and %.80q, which the second would get, is taken too", p.Name).WithFix("rename one")
			}
		}
		switch {
		case len(validation.IsDNS1123Label(p.Name)) > 0:
			return nil, invalid("port name %.80q is not valid", p.Name).WithFix("use up to 63 letters, digits and inner dashes")
		case len(validation.IsValidPortNum(int(p.Port))) > 0:
			return nil, invalid("port %q has the number %d", p.Name, p.Port).WithFix("use one from 1 to 65535")
		case !slices.Contains(protocols, p.Protocol):
			return nil, invalid("port %q has the protocol %.20q", p.Name, p.Protocol).WithFix("use TCP, UDP or SCTP")
		}
		if i := Index(ports, p.Name); i >= 0 {
			ports[i] = p // As with Stackable's operator, the last port of one name and protocol wins.
			continue
		}
		ports = append(ports, p)
	}
	return ports, nil
}

// tidy fills in a port's defaults, and undoes stray spaces and letter case.
func tidy(p v1alpha1.ListenerPort) v1alpha1.ListenerPort {
	p.Protocol = cmp.Or(strings.ToUpper(strings.TrimSpace(p.Protocol)), string(corev1.ProtocolTCP))
	p.Name = cmp.Or(userinput.Normalize(p.Name), NumberedName(p.Port))
	p.TargetPortName = userinput.Normalize(p.TargetPortName)
	return p
}

// NumberedName returns the name of a port that has none of its own: "port-8080".
func NumberedName(port int32) string { return fmt.Sprintf("port-%d", port) }

// WithProtocol returns the name of a port whose own name is taken by a port of another protocol: "dns-udp".
func WithProtocol(name, protocol string) string { return name + "-" + strings.ToLower(protocol) }

// ProtocolOf returns the protocol of a port, given the name that it has in the Listener's status.
func ProtocolOf(l *v1alpha1.Listener, name string) string { return Named(l, name).Protocol }

// Named returns the port that has a name in the Listener's status. If the spec no longer has it, its number is zero.
func Named(l *v1alpha1.Listener, name string) v1alpha1.ListenerPort {
	for _, p := range l.Spec.Ports {
		if p = tidy(p); slices.Contains(protocols, p.Protocol) && (name == p.Name || name == WithProtocol(p.Name, p.Protocol)) {
			return p
		}
	}
	return v1alpha1.ListenerPort{Name: name, Protocol: string(corev1.ProtocolTCP)}
}

// Index returns the position of the port with a name, or -1.
func Index(ports []v1alpha1.ListenerPort, name string) int {
	return slices.IndexFunc(ports, func(p v1alpha1.ListenerPort) bool { return p.Name == name })
}

// Names writes the names of ports for a message.
func Names(ports []v1alpha1.ListenerPort) string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.Name
	}
	return explain.List(names)
}

// Summary writes port numbers on one line: "http=31080,rpc=31020".
func Summary(numbers map[string]int32) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		parts = append(parts, fmt.Sprintf("%s=%d", name, numbers[name]))
	}
	return strings.Join(parts, ",")
}
