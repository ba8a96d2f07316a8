package sharedport

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Hint reserves numbers that the ledger does not know, because it was lost along with their Listener's status:
//
//   - The annotations of the pool's members cover a backup that has no ledger.
//   - entries, which are those of the running pods of the Listener l, cover a Listener that was deleted under them.
func (p *Pool) Hint(members []*v1alpha1.Listener, l *v1alpha1.Listener, entries []v1alpha1.PodListener) {
	reserve := func(listener string, ports map[string]int32) {
		for _, name := range slices.Sorted(maps.Keys(ports)) {
			if holder := p.holderOf(ports[name]); holder == "" || holder == listener {
				p.Reserved = append(p.Reserved, Reservation{Assignment: Assignment{Need: Need{Name: name}, Listener: listener, Number: ports[name]}})
			}
		}
	}
	for _, entry := range entries {
		if len(entry.IngressAddresses) > 0 && l.Status.SharedLoadBalancer == nil {
			reserve(l.Name, entry.IngressAddresses[0].Ports)
		}
	}
	for _, member := range members {
		if member.Status.SharedLoadBalancer == nil {
			reserve(member.Name, parseNote(member.Annotations[v1alpha1.AnnotationSharedPorts]))
		}
	}
}

// Note returns the value of the annotation that keeps a Listener's numbers through a backup.
func Note(shared *v1alpha1.SharedPorts) string {
	return portlist.Summary(shared.Ports)
}

// parseNote reads what Note has written, and skips anything else.
func parseNote(note string) map[string]int32 {
	ports := map[string]int32{}
	for item := range strings.SplitSeq(note, ",") {
		name, value, _ := strings.Cut(item, "=")
		if number, err := strconv.ParseUint(value, 10, 16); err == nil && len(ports) < portlist.MaxPorts {
			ports[name] = int32(number)
		}
	}
	return ports
}
