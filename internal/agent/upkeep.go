package agent

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/private"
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
	sessions    atomic.Int64
	lastRequest atomic.Int64 // in Unix nanoseconds

	running          sync.Mutex
	begun, completed int64     // the lastRequest of the latest upkeep of each kind
	restUntil        time.Time // so that a stream of short programs does not keep it running
}

func (u *upkeep) noteRequest() { u.lastRequest.Store(time.Now().UnixNano()) }

func (a *Agent) startUpkeepIfQuiet() {
	u := &a.upkeep
	if !u.running.TryLock() {
		return
	}
	last := u.lastRequest.Load()
	lull := time.Since(time.Unix(0, last)).Abs()
	finished := u.sessions.Load() == 0 || lull >= longLull
	if last == u.completed || time.Now().Before(u.restUntil) || (!finished && (last == u.begun || lull < shortLull)) {
		u.running.Unlock()
		return
	}
	if u.begun = last; finished {
		u.completed = last
	}
	go func() {
		defer u.running.Unlock()
		began := time.Now()
		a.keepUp(finished)
		u.restUntil = time.Now().Add(max(shortLull, 10*time.Since(began)))
	}()
}

func (a *Agent) keepUp(finished bool) {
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
			private.Sweep(run)
		}
		a.upkeep.running.Lock()
		defer a.upkeep.running.Unlock()
		a.keepUp(true)
	}()
	select {
	case <-done:
	case <-time.After(partingLimit):
	}
}
