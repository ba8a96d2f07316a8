package loop

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimerHasLastedWhenItsReconcileComesBack(t *testing.T) {
	for _, long := range []time.Duration{time.Second, time.Hour, 48 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			timers, result := (&Leader{}).NewTimers(), &Result{}
			assert.False(t, timers.Lasted(result, "uid", "unused", long))
			time.Sleep(result.After)
			assert.True(t, timers.Lasted(&Result{}, "uid", "unused", long), "after %s", long)
		})
	}
}
