package awake

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASuspensionCountsForLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var called atomic.Bool
		timer := AfterFunc(time.Minute, func() { called.Store(true) })
		timer.mutex.Lock()
		timer.last = timer.last.Add(-time.Hour) // as the clock shows it after one
		timer.mutex.Unlock()
		if time.Sleep(58 * time.Second); called.Load() {
			t.Fatal("the suspension was counted")
		}
		if time.Sleep(2 * time.Second); !called.Load() {
			t.Fatal("the timer never ran out")
		}
	})
}
