package agent

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// Upkeep is writing journals, packing entries and trimming stores. It cannot wait for the agent's exit, because
// Slurm kills the agent the moment that the step ends. So it runs after a short pause in the requests.
// It runs again, as if the job were over, after a long pause or when the last connection closes.
const (
	shortPause = time.Second
	longPause  = 20 * time.Second
)

type upkeep struct {
	connections          atomic.Int64
	lastRequest          atomic.Int64 // in Unix nanoseconds
	requested, allClosed signal
	running              sync.Mutex
}

func (u *upkeep) noteRequest() {
	u.lastRequest.Store(time.Now().UnixNano())
	u.requested.notify()
}

func (u *upkeep) noteClose() {
	if u.connections.Add(-1) == 0 {
		u.allClosed.notify()
	}
}

// maintainWhenIdle never returns. Once all is done it sleeps until the next request, so a job that only
// computes loses no CPU to it.
func (a *agent) maintainWhenIdle() {
	u := &a.upkeep
	var maintained, finished int64 // lastRequest at the latest upkeep, and at the latest that took the job to be over
	for range u.requested {
		for u.lastRequest.Load() != finished {
			select {
			case <-u.allClosed:
			case <-time.After(shortPause):
			}
			last, began := u.lastRequest.Load(), time.Now()
			pause := began.Sub(time.Unix(0, last)).Abs()
			jobIsOver := u.connections.Load() == 0 || pause >= longPause
			if !jobIsOver && (last == maintained || pause < shortPause) {
				continue
			}
			if maintained = last; jobIsOver {
				finished = last
			}
			a.maintain(jobIsOver)
			// Without this rest, a stream of short programs would keep the upkeep running all the time.
			time.Sleep(max(shortPause, 10*time.Since(began)))
		}
	}
}

// maintain may be killed at any point.
func (a *agent) maintain(jobIsOver bool) {
	if jobIsOver {
		a.sweep() // This comes before the lock, which an upkeep of a hung store may hold for ever.
	}
	a.upkeep.running.Lock()
	defer a.upkeep.running.Unlock()
	a.cache.FlushJournals(time.Second)
	for _, growth := range a.cache.Upkeep(jobIsOver) {
		// No program is there to be told of a failure. `jitonce gc` would meet the same one, and explain it.
		_ = gc.AfterGrowth(growth.Scratch, growth.Store, growth.Added, growth.MaxSize)
	}
}

// sweep removes the directories of runs that have ended.
func (a *agent) sweep() {
	a.mutex.Lock()
	runs := maps.Clone(a.runs)
	a.mutex.Unlock()
	for _, run := range runs {
		rundir.Sweep(run)
	}
}

// shutDown does the last upkeep.
func (a *agent) shutDown() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.maintain(true)
	}()
	select {
	case <-done:
	case <-time.After(shutdownTimeout):
	}
}
