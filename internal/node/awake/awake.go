// Package awake measures the time during which this process was not suspended.
//
// Gang scheduling and preemption stop a whole job, for minutes or hours. The clocks run on meanwhile, so on resuming
// every plain time-out would fire at once, and blame peers that were stopped too.
package awake

import (
	"sync"
	"time"
)

// A Timer counts in steps of this length. One that ends very late was a suspension, and counts for two.
const step = time.Second

// A Timer calls a function once the process has been awake for some time.
type Timer struct {
	mutex   sync.Mutex
	timer   *time.Timer // nil once it has been stopped
	counted time.Duration
	last    time.Time
}

// AfterFunc is like time.AfterFunc.
func AfterFunc(limit time.Duration, call func()) *Timer {
	t := &Timer{last: time.Now()}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.timer = time.AfterFunc(min(limit, step), func() {
		if t.advance(limit) {
			call()
		}
	})
	return t
}

func (t *Timer) advance(limit time.Duration) (due bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.timer == nil {
		return false
	}
	if t.count(); t.counted < limit {
		t.timer.Reset(min(limit-t.counted, step))
	}
	return t.counted >= limit
}

func (t *Timer) count() {
	now := time.Now()
	t.counted, t.last = t.counted+min(now.Sub(t.last), 2*step), now
}

// Stop prevents a call that is not yet due, and returns the time counted. It does nothing to a nil Timer.
func (t *Timer) Stop() time.Duration {
	if t == nil {
		return 0
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
		t.count()
	}
	return t.counted
}
