package agent

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// Upkeep cannot wait for the agent's exit: Slurm kills it the moment the step ends. It runs after a short lull,
// and again, as if the job were over, after a long one or when the last connection closes.
const (
	shortLull = time.Second
	longLull  = 20 * time.Second
)

// onGrowth lists what to do, in the background, about a store that this agent has added to.
// Each may be killed at any point. Files of this package add to it in init.
var onGrowth []func(cache.Growth)

type upkeep struct {
	sessions          atomic.Int64
	lastRequest       atomic.Int64 // in Unix nanoseconds
	requested, closed bell
	running           sync.Mutex
}

func (u *upkeep) noteRequest() {
	u.lastRequest.Store(time.Now().UnixNano())
	u.requested.ring()
}

func (u *upkeep) noteClose() {
	if u.sessions.Add(-1) == 0 {
		u.closed.ring()
	}
}

// keepUpInLulls sleeps while a job computes.
func (a *Agent) keepUpInLulls() {
	u := &a.upkeep
	var begun, completed int64 // the lastRequest of the latest upkeep of each kind
	for range u.requested {
		for u.lastRequest.Load() != completed {
			select {
			case <-u.closed:
			case <-time.After(shortLull):
			}
			last, began := u.lastRequest.Load(), time.Now()
			lull := began.Sub(time.Unix(0, last)).Abs()
			finished := u.sessions.Load() == 0 || lull >= longLull
			if !finished && (last == begun || lull < shortLull) {
				continue
			}
			if begun = last; finished {
				completed = last
			}
			a.keepUp(finished)
			time.Sleep(max(shortLull, 10*time.Since(began))) // or a stream of short programs would keep it running
		}
	}
}

func (a *Agent) keepUp(finished bool) {
	a.upkeep.running.Lock()
	defer a.upkeep.running.Unlock()
	a.cache.FlushJournals(time.Second)
	for _, growth := range a.cache.Upkeep(finished) {
		for _, react := range onGrowth {
			react(growth)
		}
	}
}

// part is the agent's last work.
func (a *Agent) part() {
	a.mutex.Lock()
	runs := maps.Clone(a.runs)
	a.mutex.Unlock()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, run := range runs {
			rundir.Sweep(run)
		}
		a.keepUp(true)
	}()
	select {
	case <-done:
	case <-time.After(partingLimit):
	}
}
