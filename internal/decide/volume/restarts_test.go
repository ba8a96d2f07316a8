package volume

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRestartLoopStaysStoppedUntilSomethingElseChangesTheAddress(t *testing.T) {
	const week = 7 * 24 * time.Hour
	evicted := time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)
	for name, row := range map[string]struct {
		rounds             int
		born, changed, now time.Duration // after the last eviction
		want               int           // 0 if the pod must not be evicted
	}{
		"the next pod of a round":               {3, -week, -time.Minute, time.Hour, 3},
		"a replacement loses its address":       {2, 0, time.Minute, 2 * time.Minute, 3},
		"the third replacement does":            {3, 0, time.Minute, 2 * time.Minute, 0},
		"and a week passes":                     {3, 0, time.Minute, week, 0},
		"its predecessor took an hour to stop":  {3, time.Hour, time.Hour + time.Minute, week, 0},
		"it is restarted by hand, to no avail":  {3, week, week + time.Minute, 2 * week, 0},
		"its address changes again much later":  {3, 0, week, week + time.Minute, 1},
		"a replacement has kept its address":    {2, 0, time.Hour, 2 * time.Hour, 1},
		"an old pod loses its address later on": {2, -week, time.Hour, 2 * time.Hour, 1},
	} {
		stored := Restarts{Rounds: row.rounds, RoundBegan: evicted.Add(-time.Minute), LastEviction: evicted}.Data()
		born, changed, now := evicted.Add(row.born), evicted.Add(row.changed), evicted.Add(row.now)
		next, allowed := ParseRestarts(stored).Including(born, changed, now)
		if assert.Equal(t, row.want > 0, allowed, name) && allowed {
			assert.Equal(t, row.want, next.Rounds, name)
			again, _ := next.Including(born, changed, now.Add(time.Hour))
			assert.Equal(t, next, again, "an eviction that is refused and tried again counts once: %s", name)
		}
	}
}

func TestSpoiltCountOfRestartsStartsAnew(t *testing.T) {
	now := time.Now()
	next, allowed := ParseRestarts(map[string]string{"rounds": "many", "roundBegan": "today"}).Including(now, now, now)
	assert.True(t, allowed)
	assert.Equal(t, 1, next.Rounds)
}
