package sharedport

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file reads and writes a pool's ledger. Each key is a number, and its value is a Reservation as JSON, which has no
// freedAt while the Listener has the number:
//
//	"20000": '{"name":"http","port":8080,"protocols":["TCP"],"listener":"web","balancer":"public-shared-1"}'

// reservedFor is how long a freed number stays with its Listener's name.
const reservedFor = 10 * time.Minute

// LedgerName returns the name of a pool's ledger.
func LedgerName(pool string) string { return pool + "-shared-ports" }

// PoolOfLedger returns the pool whose ledger a ConfigMap is, or "". A copy under another name does not count.
func PoolOfLedger(configMap *corev1.ConfigMap) string {
	if pool := configMap.Labels[v1alpha1.LabelSharedByClass]; configMap.Name == LedgerName(pool) {
		return pool
	}
	return ""
}

// Load fills an empty pool from the data of its ledger, and from its members. Those are the Listeners that name its class
// or publish one of its numbers.
//
// Users can edit the ledger, and cannot edit a status. So a published number is its Listener's whatever the ledger says,
// which also rebuilds a ledger that is lost. Any other number counts only within the range, and is freed if its Listener
// has gone, has left the class, or is released.
func (p *Pool) Load(ledger map[string]string, members []*v1alpha1.Listener, now metav1.Time) {
	p.published = map[int32]bool{}
	assigned, asks := map[int32]Assignment{}, map[string]bool{}
	for _, l := range members {
		asks[l.Name] = PoolName(userinput.Normalize(l.Spec.ClassName)) == p.Name && explain.ReadyReason(l.Status.Conditions) != v1alpha1.ReasonReleased
		for _, a := range p.publishedBy(l) {
			assigned[a.Number], p.published[a.Number] = a, true
		}
	}
	for key, value := range ledger {
		r, valid := p.parseEntry(key, value)
		switch held := r.FreedAt.IsZero(); {
		case !valid:
		case p.published[r.Number]:
			if held && r.SameNumber(assigned[r.Number]) {
				assigned[r.Number] = r.Assignment // The status does not say which protocols a number has.
			}
		case held && asks[r.Listener] && p.inRange(r.Number):
			assigned[r.Number] = r.Assignment
		case held, r.FreedAt.After(now.Time): // A date in the future would keep the number from others for longer.
			p.Reserved = append(p.Reserved, Reservation{r.Assignment, now})
		case r.timeLeft(now) > 0:
			p.Reserved = append(p.Reserved, r)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(assigned)) {
		p.Assigned = append(p.Assigned, assigned[number])
	}
	slices.SortFunc(p.Reserved, func(a, b Reservation) int {
		return cmp.Or(a.FreedAt.Compare(b.FreedAt.Time), cmp.Compare(a.Number, b.Number))
	})
}

func (p *Pool) parseEntry(key, value string) (r Reservation, valid bool) {
	number, err := strconv.ParseUint(key, 10, 16)
	if err != nil || key != strconv.FormatUint(number, 10) || json.Unmarshal([]byte(value), &r) != nil {
		return r, false
	}
	r.Number, r.Protocols = int32(number), slices.Compact(slices.Sorted(slices.Values(r.Protocols)))
	pool, _ := PoolOf(r.Balancer)
	return r, pool == p.Name && r.Listener != "" && len(r.Protocols) > 0 && !slices.ContainsFunc(r.Protocols, func(protocol corev1.Protocol) bool {
		return protocol != corev1.ProtocolTCP && protocol != corev1.ProtocolUDP && protocol != corev1.ProtocolSCTP
	})
}

// publishedBy returns the numbers of this pool that stand in a Listener's status.
func (p *Pool) publishedBy(l *v1alpha1.Listener) []Assignment {
	shared := l.Status.SharedLoadBalancer
	if shared == nil {
		return nil
	}
	if pool, _ := PoolOf(shared.ServiceName); pool != p.Name {
		return nil
	}
	var published []Assignment
	for _, name := range slices.Sorted(maps.Keys(shared.Ports)) {
		port := portlist.Named(l, name)
		i := slices.IndexFunc(published, func(a Assignment) bool { return a.Number == shared.Ports[name] })
		if i < 0 {
			i = len(published)
			published = append(published, Assignment{Need{Name: name, Port: port.Port}, l.Name, shared.ServiceName, shared.Ports[name]})
		}
		published[i].Protocols = slices.Compact(slices.Sorted(slices.Values(append(published[i].Protocols, corev1.Protocol(port.Protocol)))))
	}
	return published
}

func (r Reservation) timeLeft(now metav1.Time) time.Duration {
	return r.FreedAt.Add(reservedFor).Sub(now.Time)
}

// NextExpiry returns how soon the oldest reservation of a pool that has just been loaded ends, or zero if it has none.
func (p *Pool) NextExpiry(now metav1.Time) time.Duration {
	if len(p.Reserved) == 0 {
		return 0
	}
	return max(p.Reserved[0].timeLeft(now), time.Millisecond)
}

// Store makes a ConfigMap the pool's ledger.
func (p *Pool) Store(ledger *corev1.ConfigMap) {
	ledger.Name, ledger.Data = LedgerName(p.Name), map[string]string{}
	metav1.SetMetaDataLabel(&ledger.ObjectMeta, v1alpha1.LabelSharedByClass, p.Name)
	// The controller caches only the ConfigMaps that have this label, because a selector cannot ask for either of two.
	metav1.SetMetaDataLabel(&ledger.ObjectMeta, v1alpha1.LabelGroup, "")
	entries := slices.DeleteFunc(slices.Clone(p.Reserved), func(r Reservation) bool { return r.FreedAt.IsZero() })
	for _, a := range p.Assigned {
		entries = append(entries, Reservation{Assignment: a})
	}
	for _, r := range entries {
		value, _ := json.Marshal(r) // Strings, numbers and times always encode.
		ledger.Data[strconv.Itoa(int(r.Number))] = string(value)
	}
}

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
