package sharedport

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/listener-csi/listener-csi/test/fixture"
)

var (
	tcp  = []corev1.Protocol{corev1.ProtocolTCP}
	udp  = []corev1.Protocol{corev1.ProtocolUDP}
	both = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP}

	http = Need{Name: "http", Port: 80, Protocols: tcp}
	rpc  = Need{Name: "rpc", Port: 81, Protocols: tcp}
	dns  = Need{Name: "dns", Port: 53, Protocols: udp}
)

// world plays the API server for one pool.
type world struct {
	Pool

	writes int // to the load balancers
}

func newWorld(size int32, perBalancer int) *world {
	return &world{Pool: Pool{Name: "c", First: 100, Last: 99 + size, PerBalancer: perBalancer, Open: map[string][]Opening{}}}
}

// sync does what a reconcile of the Listener does.
func (w *world) sync(listener string, needs ...Need) ([]Assignment, Shortage) {
	chosen, shortage := w.Choose(listener, needs)
	w.Hold(listener, chosen, fixture.Now)
	for _, a := range chosen {
		if openings := w.Openings(a.Balancer); !slices.Equal(openings, w.Open[a.Balancer]) {
			w.Open[a.Balancer] = openings
			w.writes++
		}
	}
	return chosen, shortage
}

// gets returns the result of sync as "1:100 1:101", for the numbers 100 and 101 on the first load balancer.
func (w *world) gets(listener string, needs ...Need) string {
	chosen, shortage := w.sync(listener, needs...)
	var words []string
	for _, a := range chosen {
		_, index := PoolOf(a.Balancer)
		words = append(words, fmt.Sprintf("%d:%d", index, a.Number))
	}
	slices.Sort(words)
	return strings.TrimSpace(strings.Join(words, " ") + map[Shortage]string{RangeFull: " range full", BalancerFull: " balancer full"}[shortage])
}

func TestPortsAreOpenedTenAtATimeAndAFullBalancerGetsASibling(t *testing.T) {
	w := newWorld(1000, 50)
	for i := range 200 {
		require.Equal(t, fmt.Sprintf("%d:%d", 1+i/50, 100+i), w.gets(fmt.Sprint("l", i), http))
	}
	assert.Equal(t, 20, w.writes)
}

func TestAllPortsOfAListenerAreOnOneBalancer(t *testing.T) {
	w := newWorld(10, 3)
	assert.Equal(t, "1:100 1:101", w.gets("a", http, rpc))
	assert.Equal(t, "2:103 2:104", w.gets("b", http, rpc))
	assert.Equal(t, "1:102", w.gets("c", http))
	assert.Equal(t, "1:102 balancer full", w.gets("c", http, rpc), "it must not move")
	assert.Equal(t, "balancer full", w.gets("d", http, rpc, Need{Name: "sip", Port: 5060, Protocols: both}))
}

func TestFreedNumberGoesOnlyToTheSameName(t *testing.T) {
	w := newWorld(4, 2)
	w.gets("a", http)
	w.gets("b", http)
	w.gets("b")
	w.gets("a")
	assert.Equal(t, "2:102", w.gets("c", http), "the first load balancer keeps room for those that may come back")
	assert.Equal(t, "2:103", w.gets("d", http))
	assert.Equal(t, "range full", w.gets("e", http))
	assert.Equal(t, "1:101", w.gets("b", http))
	assert.Equal(t, "1:100", w.gets("a", http))
}

func TestPortsThatArriveTogetherGetConsecutiveNumbersInTheirOrder(t *testing.T) {
	numbersOf := func(w *world, listener string, ports int32) (numbers []int32) {
		var needs []Need
		for port := range ports {
			needs = append(needs, Need{Name: fmt.Sprint("p", ports-port), Port: 3000 + port, Protocols: tcp})
		}
		chosen, _ := w.sync(listener, needs...)
		for _, a := range chosen {
			numbers = append(numbers, a.Number)
		}
		return numbers
	}
	w := newWorld(24, 50)
	numbersOf(w, "a", 6)
	numbersOf(w, "gap", 3)
	numbersOf(w, "b", 1)
	w.gets("gap")
	w.Reserved = nil
	assert.Equal(t, []int32{110, 111, 112, 113, 114, 115, 116, 117, 118, 119}, numbersOf(w, "ftp", 10))
	assert.ElementsMatch(t, []int32{106, 107, 108, 120, 121, 122, 123}, numbersOf(w, "last", 7), "the range has no such run")
}

func TestProtocolIsClosedOnceNobodyCanComeBackForIt(t *testing.T) {
	w := newWorld(100, 50)
	w.gets("a", http)
	w.gets("b", dns)
	w.gets("b")
	assert.Len(t, w.Openings("c-shared-1"), 20)
	w.Reserved = nil
	assert.Len(t, w.Openings("c-shared-1"), 10)
}

func TestPortKeepsItsNumberThroughAChange(t *testing.T) {
	w := newWorld(10, 4)
	w.gets("a", http, rpc)
	assert.Equal(t, "1:101", w.gets("a", Need{Name: "renamed", Port: 81, Protocols: tcp}))
	assert.Equal(t, "1:101", w.gets("a", Need{Name: "renamed", Port: 9000, Protocols: tcp}))
	assert.Equal(t, "1:101", w.gets("a", Need{Name: "renamed", Port: 9000, Protocols: both}))
	assert.Subset(t, w.Open["c-shared-1"], []Opening{{101, corev1.ProtocolTCP}, {101, corev1.ProtocolUDP}})
	w.First, w.Last = 500, 400
	assert.Equal(t, "1:101", w.gets("a", Need{Name: "renamed", Port: 9000, Protocols: both}))
	assert.Len(t, w.Open["c-shared-1"], 2, "the spare ports are outside the range")
}

func TestBalancerForUDPGetsNoTCPPort(t *testing.T) {
	w := newWorld(100, 50)
	w.gets("a", dns)
	assert.Len(t, w.Open["c-shared-1"], 10)
	assert.False(t, slices.ContainsFunc(w.Open["c-shared-1"], func(o Opening) bool { return o.Protocol != corev1.ProtocolUDP }))
	assert.Equal(t, "1:109 1:110", w.gets("b", dns, http))
}

func TestOneBalancerGetsNoSibling(t *testing.T) {
	w := newWorld(10, 2)
	w.OneBalancer = true
	w.gets("a", http, rpc)
	assert.Equal(t, "balancer full", w.gets("b", http))
	w.gets("a")
	assert.Equal(t, "balancer full", w.gets("b", http), "the pod of a may only be restarting")
	w.Reserved = nil
	assert.Equal(t, "1:100", w.gets("b", http))

	w.Open["c-shared-2"] = []Opening{{109, corev1.ProtocolTCP}} // from before the class got its host name
	assert.Equal(t, "balancer full", w.gets("c", http, rpc))
}

func TestOfTwoAssignmentsThePublishedOneStays(t *testing.T) {
	w := newWorld(10, 5)
	restored := Assignment{Need: http, Listener: "a", Balancer: "c-shared-1", Number: 100}
	published := Assignment{Need: http, Listener: "a", Balancer: "c-shared-2", Number: 107}
	w.Assigned, w.published = []Assignment{restored, published}, map[int32]bool{107: true}
	assert.Equal(t, "2:107", w.gets("a", http))
}

func TestNamesAreValidAndCanBeReadBack(t *testing.T) {
	for _, class := range []string{"public", "x-shared-2", "9.dotted", strings.Repeat("a", 50), strings.Repeat("a", 51), strings.Repeat("a.", 100) + "a"} {
		name := BalancerName(PoolName(class), 65535)
		assert.Empty(t, validation.IsDNS1035Label(name), name)
		pool, index := PoolOf(name)
		assert.Equal(t, PoolName(class), pool)
		assert.Equal(t, 65535, index)
	}
	assert.Equal(t, "public-shared-1", BalancerName(PoolName("public"), 1))
	assert.NotEqual(t, PoolName(strings.Repeat("a", 60)), PoolName(strings.Repeat("a", 61)))
}
