package agent

import (
	"errors"
	"log"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/store"
)

// Upkeep cannot wait for the agent's exit, because Slurm kills the agent the moment that the step ends. So each kind
// begins as soon as it is due, while programs run, and leaves enough on disk for the next agent to go on.
// Each has a goroutine of its own, since a hung store may block any that touches it.
const (
	// Packing and flushing journals wait for a short pause in the requests, but not for ever.
	// After a long pause, or when the last connection closes, they take the job to be over.
	shortPause  = time.Second
	longPause   = 20 * time.Second
	longestWait = 30 * time.Second

	// Each of these is the least time between two sweeps by any of the node's agents.
	runSweepInterval     = time.Second
	journalSweepInterval = 5 * time.Second
	cacheSweepInterval   = 10 * time.Minute

	// A collection that another agent is at is looked at again after this long, in case that agent is killed.
	heldInterval = 7 * time.Second
	// A trim or a collection is followed by a rest this many times as long, which leaves the programs most of the CPU.
	restFactor = 4
)

type upkeep struct {
	connections                    atomic.Int64
	lastRequest                    atomic.Int64 // in Unix nanoseconds
	requested, allClosed, programs signal
	packing, collecting            sync.Mutex
	lasting                        sync.Map // the lasting directories that programs were given, each with its open file
}

func newUpkeep() *upkeep {
	return &upkeep{requested: newSignal(), allClosed: newSignal(), programs: newSignal()}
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

// holdLasting keeps sweeps out of a lasting directory for as long as the agent lives.
func (u *upkeep) holdLasting(path string) {
	if dir, err := rundir.Hold(path); err == nil {
		if earlier, held := u.lasting.Swap(path, dir); held {
			earlier.(*os.File).Close()
		}
	}
}

// startUpkeep starts the goroutines. They sleep while nothing is due, so a job that only computes loses no CPU to them.
func (a *agent) startUpkeep() {
	tiers := a.cache.Tiers()
	go a.packInPauses()
	go a.sweepNowAndThen()
	go a.collectWhenDue()
	go whenever(tiers.UpkeepWanted(), 1, func() { a.pack(false) })
	go whenever(tiers.TrimWanted(), restFactor, tiers.Trim)
}

func whenever(wanted <-chan struct{}, rest time.Duration, work func()) {
	for range wanted {
		began := time.Now()
		work()
		time.Sleep(rest * time.Since(began))
	}
}

func (a *agent) pack(jobIsOver bool) {
	a.upkeep.packing.Lock()
	defer a.upkeep.packing.Unlock()
	a.cache.Tiers().Upkeep(jobIsOver)
}

func (a *agent) packInPauses() {
	u := a.upkeep
	var packed, finished int64 // lastRequest at the latest packing, and at the latest that took the job to be over
	for range u.requested {
		for since := time.Now(); u.lastRequest.Load() != finished; {
			select {
			case <-u.allClosed:
			case <-time.After(shortPause):
			}
			last, began := u.lastRequest.Load(), time.Now()
			pause := began.Sub(time.Unix(0, last)).Abs()
			jobIsOver := u.connections.Load() == 0 || pause >= longPause
			if !jobIsOver && (last == packed || (pause < shortPause && began.Sub(since) < longestWait)) {
				continue
			}
			if packed = last; jobIsOver {
				finished = last
			}
			a.cache.FlushJournals(time.Second)
			a.pack(jobIsOver)
			// Without this rest, a stream of short programs would keep the packing running all the time.
			time.Sleep(max(shortPause, 10*time.Since(began)))
			since = time.Now()
		}
	}
}

func (a *agent) collectWhenDue() {
	var later <-chan time.Time
	var restUntil time.Time
	for {
		select {
		case <-a.cache.Tiers().CollectionWanted():
		case <-later:
		}
		// During a rest, what falls due is only noted in the store, where it outlives this agent.
		began := time.Now()
		if resting := began.Before(restUntil); a.collect(!resting) && !resting {
			restUntil = time.Now().Add(heldInterval)
		} else if !resting {
			restUntil = time.Now().Add(restFactor * time.Since(began))
		}
		if later = nil; a.cache.Tiers().CollectionIsDue() {
			later = time.After(time.Until(restUntil))
		}
	}
}

// collect notes in the stores that their collections are due and, if now is set, does them.
// It reports whether another agent was at one.
func (a *agent) collect(now bool) (held bool) {
	a.upkeep.collecting.Lock()
	defer a.upkeep.collecting.Unlock()
	for _, due := range a.cache.Tiers().Collections() {
		// A store that cannot take the note is probably full, and so cannot wait.
		unnoted := due.Unasked && due.Store.Request(store.Collecting) != nil
		if wanted := due.Store.IsDue(store.Collecting) && now; !wanted && !unnoted {
			continue
		}
		if err := gc.Continue(due.Store, gc.PolicyOf(due.Settings)); errors.Is(err, store.ErrHeld) {
			held = true
		} else if err != nil {
			log.Printf("cannot finish collecting in %s: %v", due.Store.Location(), err)
			held = true // so that a lasting failure is not repeated at once
		}
	}
	return held
}

// sweepNowAndThen sweeps the node when a program starts or ends, and now and then under a long one.
func (a *agent) sweepNowAndThen() {
	for {
		select {
		case <-a.upkeep.programs:
		case <-time.After(cacheSweepInterval):
		}
		began := time.Now()
		a.sweep(runSweepInterval)
		// A sweep leaves the runs that began in the last second, so another follows when those are old enough.
		time.Sleep(max(runSweepInterval+runSweepInterval/10, 10*time.Since(began)))
		a.sweep(runSweepInterval)
	}
}

// sweep removes from the node what earlier runs and agents have left, unless another agent has done so lately.
// Each sweep removes as it goes, so one that is killed leaves less for the next.
func (a *agent) sweep(runInterval time.Duration) {
	a.mutex.Lock()
	runs := slices.Collect(maps.Values(a.runs))
	a.mutex.Unlock()
	rundir.Seldom(a.scratch, "sockets", runSweepInterval, func() { client.SweepSockets(a.socket) })
	for _, run := range runs {
		rundir.Seldom(rundir.ScratchOf(run), "runs", runInterval, func() { rundir.Sweep(run) })
	}
	rundir.Seldom(a.scratch, "journals", journalSweepInterval, func() { gc.TrimNodeJournals(a.scratch) })
	// A job's own scratch directory can hold the agent, while the runs are in the node's.
	scratches := []string{a.scratch}
	for _, run := range runs {
		scratches = append(scratches, rundir.ScratchOf(run))
	}
	for _, scratch := range slices.Compact(scratches) {
		// This one looks into the home, which may hang.
		go rundir.Seldom(scratch, "caches", cacheSweepInterval, func() {
			rundir.TrimLasting(scratch)
			rundir.SweepAssets(scratch)
		})
	}
}

// shutDown does the last upkeep. What it cannot finish in time is left to the next agent.
func (a *agent) shutDown() {
	var all sync.WaitGroup
	all.Go(func() { a.sweep(0) })
	all.Go(func() {
		a.cache.FlushJournals(time.Second)
		a.pack(true)
		a.cache.Tiers().Trim()
		a.collect(true)
	})
	done := make(chan struct{})
	go func() {
		all.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(shutdownTimeout):
	}
}
