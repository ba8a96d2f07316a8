package sharedport

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func member(t *testing.T, name, note, status string) *v1alpha1.Listener {
	t.Helper()
	return fixture.Parse[v1alpha1.Listener](t, fmt.Sprintf("metadata: {name: %s, annotations: {%s: %q}}, spec: {className: ' C', ports: [{name: http, port: 80}]}, status: {%s}",
		name, v1alpha1.AnnotationSharedPorts, note, status))
}

func publishing(balancer string, number int) string {
	return fmt.Sprintf("sharedLoadBalancer: {serviceName: %s, ports: {http: %d}}", balancer, number)
}

// entry returns a value of the ledger. rest holds further fields.
func entry(listener, rest string) string {
	return fmt.Sprintf(`{"name":"http","port":80,"protocols":["TCP"],"listener":%q,"balancer":"c-shared-1"%s}`, listener, rest)
}

func freed(ago time.Duration) string {
	return fmt.Sprintf(`,"freedAt":%q`, fixture.Now.Add(-ago).UTC().Format(time.RFC3339))
}

func TestWhichNumberAListenerGets(t *testing.T) {
	type ledger = map[string]string
	for name, row := range map[string]struct {
		own, other *v1alpha1.Listener
		ledger     ledger
		entry      string
		want       string
	}{
		"its number in the ledger":                 {ledger: ledger{"102": entry("a", "")}, want: "1:102"},
		"its freed number":                         {ledger: ledger{"102": entry("a", freed(time.Minute))}, want: "1:102"},
		"another's number":                         {ledger: ledger{"100": entry("b", "")}, want: "1:101"},
		"the number of a Listener that is gone":    {ledger: ledger{"100": entry("gone", "")}, want: "1:101"},
		"a number freed nine minutes ago":          {ledger: ledger{"100": entry("gone", freed(9*time.Minute))}, want: "1:101"},
		"a number freed ten minutes ago":           {ledger: ledger{"100": entry("gone", freed(10*time.Minute))}, want: "1:100"},
		"an edit outside the range":                {ledger: ledger{"22": entry("a", ""), "23": entry("a", freed(0))}, want: "1:100"},
		"an edit that takes a published number":    {ledger: ledger{"102": entry("a", "")}, other: member(t, "b", "", publishing("c-shared-1", 102)), want: "1:100"},
		"an edit that moves a published number":    {ledger: ledger{"100": entry("a", "")}, own: member(t, "a", "", publishing("c-shared-1", 102)), want: "1:102"},
		"an edit that names another's Service":     {ledger: ledger{"102": strings.Replace(entry("a", ""), "c-shared", "d-shared", 1)}, want: "1:100"},
		"an edit that is nonsense":                 {ledger: ledger{"102": "{", "x": entry("a", ""), "0101": entry("a", ""), "101": strings.Replace(entry("a", ""), "TCP", "ICMP", 1)}, want: "1:100"},
		"the note of a restored Listener":          {own: member(t, "a", "http=102", ""), want: "1:102"},
		"the note of another":                      {other: member(t, "b", "http=100", ""), want: "1:101"},
		"a note outside the range":                 {own: member(t, "a", "http=22", ""), want: "1:100"},
		"a note that is nonsense":                  {own: member(t, "a", "http=-1,=,,x", ""), want: "1:100"},
		"a note that was copied":                   {own: member(t, "a", "http=102", ""), ledger: ledger{"102": entry("gone", freed(0))}, want: "1:100"},
		"a note of a number that is published":     {own: member(t, "a", "http=102", ""), other: member(t, "b", "", publishing("c-shared-1", 102)), want: "1:100"},
		"a published number outside the range":     {own: member(t, "a", "", publishing("c-shared-2", 900)), want: "2:900"},
		"a number published by another class":      {own: member(t, "a", "", publishing("d-shared-1", 900)), want: "1:100"},
		"the number in the files of a running pod": {entry: "192.0.2.1:102", want: "1:102"},
	} {
		w, own := newWorld(3, 50), cmp.Or(row.own, member(t, "a", "", ""))
		members := []*v1alpha1.Listener{own, cmp.Or(row.other, member(t, "b", "", ""))}
		w.Load(row.ledger, members, fixture.Now)
		w.Hint(members, own, []v1alpha1.PodListener{fixture.EntryAt(t, row.entry)})
		assert.Equal(t, row.want, w.gets("a", http), name)
		for _, o := range w.Open["c-shared-1"] {
			assert.True(t, w.inRange(o.Number), "%s opens %d", name, o.Number)
		}
	}
}

func TestLedgerFreesExpiresAndIsRebuilt(t *testing.T) {
	w, left := newWorld(10, 50), member(t, "left", "", "")
	left.Spec.ClassName = "other"
	w.Load(map[string]string{
		"100": entry("gone", ""), "101": entry("left", ""), "102": entry("old", freed(4*time.Minute)), "103": entry("older", freed(time.Hour)),
	}, []*v1alpha1.Listener{left, member(t, "a", "", publishing("c-shared-1", 104))}, fixture.Now)
	assert.Equal(t, 6*time.Minute, w.NextExpiry(fixture.Now))

	var ledger corev1.ConfigMap
	w.Store(&ledger)
	assert.Equal(t, map[string]string{
		"100": entry("gone", freed(0)), "101": entry("left", freed(0)), "102": entry("old", freed(4*time.Minute)), "104": entry("a", ""),
	}, ledger.Data)
	assert.Equal(t, "c", PoolOfLedger(&ledger))
	ledger.Name = "copy"
	assert.Empty(t, PoolOfLedger(&ledger))
}
