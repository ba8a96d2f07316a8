package sharedport

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// Listeners come, go and change, the class is edited, and the reservations expire, all at random. A failure
// names its seed, which "go test -run 'TestRandomHistories/seed_7$'" repeats.
func TestRandomHistories(t *testing.T) {
	outcomes := map[Shortage]int{}
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(5+random.Int32N(60), 2+random.IntN(25))
			w.OneBalancer = random.IntN(5) == 0
			for range 150 {
				switch listener := fmt.Sprint("l", random.IntN(25)); random.IntN(20) {
				case 0:
					w.Reserved = nil
				case 1:
					w.First, w.Last = 95+random.Int32N(20), 105+random.Int32N(60)
				case 2:
					w.PerBalancer = 2 + random.IntN(25)
				case 3, 4, 5, 6, 7, 8:
					w.sync(listener)
				default:
					outcomes[checkedSync(t, w, listener, randomNeeds(random))]++
				}
			}
		})
	}
	assert.Len(t, outcomes, 3, "some outcome has never occurred")
}

func randomNeeds(random *rand.Rand) []Need {
	var needs []Need
	for _, i := range random.Perm(4)[:1+random.IntN(3)] {
		needs = append(needs, Need{Name: fmt.Sprint("p", i), Port: int32(80 + i), Protocols: [][]corev1.Protocol{tcp, tcp, tcp, udp, both}[random.IntN(5)]})
	}
	return needs
}

// checkedSync runs sync, and checks everything that must hold of its result.
func checkedSync(t *testing.T, w *world, listener string, needs []Need) Shortage {
	t.Helper()
	before := w.Pool
	before.Assigned, before.Reserved = slices.Clone(w.Assigned), slices.Clone(w.Reserved)
	chosen, shortage := w.sync(listener, needs...)

	require.Len(t, w.assignedNumbers(), len(w.Assigned), "a number has two holders")
	for _, old := range before.Assigned {
		if old.Listener != listener || slices.ContainsFunc(needs, func(n Need) bool { return n.Port == old.Port }) {
			require.True(t, slices.ContainsFunc(w.Assigned, old.SameNumber), "%+v was taken away", old)
		}
	}
	var added []Assignment
	for _, a := range chosen {
		require.Equal(t, chosen[0].Balancer, a.Balancer)
		require.True(t, w.isOpen(a), "%+v is not open", a)
		if !slices.ContainsFunc(before.Assigned, a.SameNumber) {
			added = append(added, a)
			require.True(t, w.inRange(a.Number))
			require.LessOrEqual(t, len(w.Open[a.Balancer]), w.PerBalancer)
		}
	}
	if w.OneBalancer {
		require.LessOrEqual(t, len(w.Open), 1)
	}

	var free []int32
	for number := w.First; number <= w.Last; number++ {
		if !before.assignedNumbers()[number] && slices.Contains([]string{"", listener}, before.holderOf(number)) {
			free = append(free, number)
		}
	}
	if shortage != NoShortage {
		require.Empty(t, added)
		require.Equal(t, shortage == RangeFull, len(free) < len(needs)-len(chosen), "%d numbers are free", len(free))
		return shortage
	}
	for _, n := range needs {
		require.True(t, slices.ContainsFunc(chosen, func(a Assignment) bool { return assert.ObjectsAreEqual(n, a.Need) }), "%+v has no number", n)
	}
	checkReservations(t, before.Reserved, listener, added, free)

	writes := w.writes
	again, _ := w.sync(listener, needs...)
	require.ElementsMatch(t, chosen, again)
	require.Equal(t, writes, w.writes, "a load balancer was written though nothing had changed")
	return shortage
}

// checkReservations checks that each added port got back a number that it had had, and never took one of another
// Listener.
func checkReservations(t *testing.T, reserved []Reservation, listener string, added []Assignment, free []int32) {
	t.Helper()
	ofAnother := func(number int32) bool {
		return slices.ContainsFunc(reserved, func(r Reservation) bool { return r.Number == number && r.Listener != listener })
	}
	for _, a := range added {
		var former []int32
		for _, r := range reserved {
			if r.Listener == listener && r.Name == a.Name && slices.Contains(free, r.Number) {
				former = append(former, r.Number)
			}
		}
		if len(former) > 0 {
			require.Contains(t, former, a.Number)
		}
		require.False(t, ofAnother(a.Number), "%+v was just freed", a)
	}
}
