package agent

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/private"
)

// Upkeep cannot wait for the agent's exit: Slurm kills it the moment the step ends.
const quietBeforeUpkeep = time.Second

// onGrowth lists what to do, in the background, about a store that this agent has added to.
// Each may be killed at any point. Files of this package add to it in init.
var onGrowth []func(cache.Growth)

type upkeep struct {
	lastRequest atomic.Int64 // in Unix nanoseconds; zero if there has been none since the last upkeep
	running     sync.Mutex
}

func (u *upkeep) noteRequest() { u.lastRequest.Store(time.Now().UnixNano()) }

func (a *Agent) startUpkeepIfQuiet() {
	last := a.upkeep.lastRequest.Load()
	if last != 0 && time.Since(time.Unix(0, last)).Abs() >= quietBeforeUpkeep && a.upkeep.running.TryLock() {
		a.upkeep.lastRequest.CompareAndSwap(last, 0)
		go func() {
			defer a.upkeep.running.Unlock()
			a.keepUp()
		}()
	}
}

func (a *Agent) keepUp() {
	a.cache.FlushJournals(time.Second)
	for _, growth := range a.cache.Upkeep() {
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
			private.Sweep(run)
		}
		a.upkeep.running.Lock()
		defer a.upkeep.running.Unlock()
		a.keepUp()
	}()
	select {
	case <-done:
	case <-time.After(partingLimit):
	}
}
