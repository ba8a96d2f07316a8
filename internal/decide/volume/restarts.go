package volume

import (
	"strconv"
	"time"
)

// This file decides when a pod that has lost an address may be evicted for that.

const (
	// GoneForGood is how long a pod's addresses must stay as they are before it is evicted. A provider may take an
	// address away and bring it back: k3s does so with each node's IP whenever a load balancer's ports change.
	GoneForGood = 30 * time.Second

	// RestartRounds is how often in a row a workload is restarted if each restart is followed by another address.
	RestartRounds = 3
	// restartWindow is how soon after a restart an address must change, for the restart to count as the cause.
	restartWindow = 10 * time.Minute
)

// Restarts counts the rounds in which a workload's pods were evicted, each because of the one before.
type Restarts struct {
	Rounds       int
	RoundBegan   time.Time
	LastEviction time.Time
}

// Including returns the count with the eviction of one more pod, and whether that eviction is allowed. The pod was
// created at born, and its addresses last changed at changedAt.
//
// Whether it is allowed does not depend on now, so a loop that has been stopped stays so. Only a change of address that
// no restart has caused starts the count anew.
func (r Restarts) Including(born, changedAt, now time.Time) (Restarts, bool) {
	now = now.Truncate(time.Second) // as a pod's creation time is
	switch {
	case changedAt.Sub(r.LastEviction) >= restartWindow && changedAt.Sub(born) >= restartWindow:
		return Restarts{Rounds: 1, RoundBegan: now, LastEviction: now}, true
	case born.Before(r.RoundBegan):
		return r, true
	}
	return Restarts{Rounds: r.Rounds + 1, RoundBegan: now, LastEviction: now}, r.Rounds < RestartRounds
}

// Data returns the count as the data of a ConfigMap.
func (r Restarts) Data() map[string]string {
	return map[string]string{
		"rounds":       strconv.Itoa(r.Rounds),
		"roundBegan":   r.RoundBegan.UTC().Format(time.RFC3339),
		"lastEviction": r.LastEviction.UTC().Format(time.RFC3339),
	}
}

// ParseRestarts reads what Data has returned. A value that somebody has spoilt counts as zero.
func ParseRestarts(data map[string]string) Restarts {
	var r Restarts
	r.Rounds, _ = strconv.Atoi(data["rounds"])
	r.RoundBegan, _ = time.Parse(time.RFC3339, data["roundBegan"])
	r.LastEviction, _ = time.Parse(time.RFC3339, data["lastEviction"])
	return r
}
