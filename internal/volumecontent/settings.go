package volumecontent

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// EndpointsPrefix starts the key under which a group's members are listed for a port. The port's name follows it.
const EndpointsPrefix = "listener.endpoints."

// Settings returns the keys and values of listener.properties, in the order of that file. entry holds the pod's own
// addresses, and is nil if the volume only reads a group.
func Settings(entry *v1alpha1.PodListener, members []v1alpha1.GroupMember, lists map[string]v1alpha1.ShapedList) []configfile.Setting {
	var settings []configfile.Setting
	add := func(key, value string) { settings = append(settings, configfile.Setting{Key: key, Value: value}) }
	if entry != nil {
		first := entry.IngressAddresses[0]
		add("listener.address", first.Address)
		for _, name := range slices.Sorted(maps.Keys(first.Ports)) {
			add("listener.port."+name, Number(first.Ports[name]))
			add("listener.endpoint."+name, Endpoint(first, name))
		}
		for _, name := range slices.Sorted(maps.Keys(entry.BindPorts)) {
			add("listener.bind-port."+name, Number(entry.BindPorts[name]))
		}
		add("listener.sans", strings.Join(SANs(entry.IngressAddresses), ","))
	}

	endpoints := map[string][]string{}
	for _, member := range members {
		for name := range member.Ports {
			endpoints[name] = append(endpoints[name], Endpoint(member.IngressAddress, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(endpoints)) {
		add(EndpointsPrefix+name, strings.Join(endpoints[name], ","))
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		add(ListPrefix+name, Join(lists[name], members))
	}
	return settings
}

// Values returns the same settings as a map, from which placeholders are filled.
func Values(entry *v1alpha1.PodListener, members []v1alpha1.GroupMember, lists map[string]v1alpha1.ShapedList) map[string]string {
	values := map[string]string{}
	for _, s := range Settings(entry, members, lists) {
		values[s.Key] = s.Value
	}
	return values
}

// SANs returns addresses as the subject alternative names of a certificate.
func SANs(addresses []v1alpha1.IngressAddress) []string {
	var names []string
	for _, a := range addresses {
		if a.AddressType == v1alpha1.AddressTypeIP {
			names = append(names, "IP:"+a.Address)
		} else {
			names = append(names, "DNS:"+strings.TrimSuffix(a.Address, "."))
		}
	}
	return names
}

// Endpoint returns "host:port" for one port of an address.
func Endpoint(a v1alpha1.IngressAddress, portName string) string {
	return net.JoinHostPort(a.Address, Number(a.Ports[portName]))
}

// Number writes a port number.
func Number(port int32) string { return strconv.Itoa(int(port)) }
