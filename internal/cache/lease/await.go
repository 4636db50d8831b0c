package lease

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// A Request asks one store for an entry, or else for the right to compile it.
type Request struct {
	Store    *store.Store
	Key      entry.Digest
	Holder   string        // from NewHolder
	MayClaim bool          // without it, the request only waits for others
	MaxWait  time.Duration // for one holder, after which a waiter takes over; 0 never takes over from a live one
	// Load is offered the key's entries at each look, and reports whether it has loaded one.
	Load   func([]entry.Ref) bool
	Cycles Cycles
}

// Cycles finds the call cycles that pass through several agents. A flight.Flight implements it.
type Cycles interface {
	// WaitsFor returns the keys that the holder of a lease is waiting for, to be shown in its beats.
	WaitsFor() []string
	// WaitElsewhere is told which keys the request now waits for, and reports whether that closes a cycle.
	WaitElsewhere(keys []string) bool
}

// An Outcome says how a Request ended.
type Outcome int

// The outcomes.
const (
	Found      Outcome = iota // Load has loaded an entry
	Won                       // the request holds the lease
	Unreadable                // the store failed
	Unwritable                // the lease was free, but could not be claimed
	Failed                    // the holder released the lease and stored nothing
	Unstorable                // the store says that no compile of this key stores anything
	GaveUp                    // the context ended
	InCycle                   // the holder is waiting for the requester
)

// A Result is the answer to a Request.
type Result struct {
	Outcome Outcome
	Lease   *Lease // if Won
	Err     error  // the store's, if Unreadable or Unwritable
	Waited  time.Duration
	// Died and Stalled say why the request tried to take over from the last holder, if it did.
	Died, Stalled bool
}

// A wait is a Request under way, and what it has seen of the lease.
// It judges a holder by its own elapsed time, never by another node's clock.
type wait struct {
	Request
	Result
	*Keeper
	last   *store.LeaseState // nil if there was no lease at the last look
	held   time.Duration     // the pauses since it first saw that generation
	silent time.Duration     // the pauses since it last saw the pulse change
	pause  time.Duration

	changes <-chan struct{} // nil if the store cannot tell of them
	told    bool            // it has begun to
}

// Await looks at the store until the entry appears, or the lease is won, or waiting is of no use.
func (k *Keeper) Await(ctx context.Context, request Request) Result {
	defer request.Cycles.WaitElsewhere(nil)
	w := wait{Request: request, Keeper: k, pause: k.timing.FirstPoll}
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	for began := time.Now(); !w.poll(ctx); w.Waited = time.Since(began) {
		if w.changes == nil { // only now, since most requests never wait
			w.changes = w.Store.Watch(ctx, w.Key)
		}
		w.sleep(ctx)
	}
	return w.Result
}

// Try takes a key's lease if it is free, and never waits. If the store fails, there is no lease but nobody holds it.
func (k *Keeper) Try(s *store.Store, key entry.Digest) (won *Lease, held bool) {
	over, cancel := context.WithCancel(context.Background())
	cancel()
	result := k.Await(over, Request{
		Store: s, Key: key, Holder: k.NewHolder(), MayClaim: true, Load: func([]entry.Ref) bool { return false }, Cycles: noCycles{},
	})
	return result.Lease, result.Outcome == GaveUp
}

type noCycles struct{}

func (noCycles) WaitsFor() []string          { return nil }
func (noCycles) WaitElsewhere([]string) bool { return false }

// poll takes one look, acts on it, and reports whether the wait is over.
func (w *wait) poll(ctx context.Context) (over bool) {
	lease, over := w.look()
	if over {
		return true
	}
	if lease == nil && w.last != nil {
		// A listing is not atomic, so it can miss both the lease that went and the entry that came.
		_, over = w.look()
		return over || w.end(Failed)
	}
	if w.see(lease); (lease == nil || w.mayTakeOver()) && w.claim() {
		return true
	}
	if w.Cycles.WaitElsewhere(append([]string{store.ShortKey(w.Key)}, w.last.WaitsFor...)) {
		return w.end(InCycle)
	}
	return ctx.Err() != nil && w.end(GaveUp)
}

func (w *wait) end(outcome Outcome) (over bool) {
	w.Outcome = outcome
	return true
}

func (w *wait) look() (lease *store.LeaseState, over bool) {
	var state store.State
	switch state, w.Err = w.Store.Lookup(w.Key); {
	case w.Err != nil:
		return nil, w.end(Unreadable)
	case w.Load(state.Entries):
		return nil, w.end(Found)
	case state.Unstorable:
		return nil, w.end(Unstorable)
	}
	return state.Lease, false
}

// see restarts the clocks for a new holder, so that the waiters who lose a takeover go on to wait for its winner.
func (w *wait) see(lease *store.LeaseState) {
	if lease == nil || w.last == nil || lease.Generation != w.last.Generation {
		w.held, w.silent = 0, 0
	} else if lease.Pulse != w.last.Pulse {
		w.silent = 0
	}
	w.last = lease
}

func (w *wait) mayTakeOver() bool {
	w.Died = w.last.Orphaned || w.silent >= w.timing.Dead || diedHere(w.last.Holder)
	w.Stalled = !w.Died && w.MaxWait > 0 && w.hasStalled(w.last.Holder, w.held >= w.MaxWait)
	return w.Died || w.Stalled
}

// claim tries for the next generation. The wait goes on only if somebody else has won that.
func (w *wait) claim() (over bool) {
	if !w.MayClaim {
		return w.end(Unwritable)
	}
	generation := 0
	if w.last != nil {
		generation = w.last.Generation + 1
	}
	held, err := w.Store.Claim(w.Key, generation, w.Holder)
	if errors.Is(err, store.ErrHeld) {
		w.see(&store.LeaseState{Generation: generation})
		return false
	}
	if w.Err = err; err != nil {
		return w.end(Unwritable)
	}
	// The last holder may have finished between the look and the claim.
	if _, over := w.look(); over && w.Outcome != Unreadable {
		_ = held.Release()
		return true
	}
	w.Lease, w.Err = &Lease{held: held, stop: make(chan struct{})}, nil
	go w.Lease.beat(w.timing.Beat, w.Cycles.WaitsFor)
	return w.end(Won)
}

// sleep pauses a little longer each time, with jitter so that nodes do not all ask at once.
func (w *wait) sleep(ctx context.Context) {
	pause := time.Duration(float64(w.pause) * (0.75 + rand.Float64()/2))
	if w.told { // a living holder's beats wake it, so this pause only serves to notice one that is dead or overdue
		pause = max(pause, min(2*w.timing.Beat, cmp.Or(w.MaxWait, math.MaxInt64)-w.held))
	}
	began := time.Now()
	select {
	case <-ctx.Done():
	case <-w.changes:
		w.told, pause = true, min(pause, time.Since(began))
	case <-time.After(pause):
	}
	// These are not the time that passed, since the whole job may have been suspended, its holder too.
	w.silent, w.held = w.silent+pause, w.held+pause
	w.pause = min(w.pause*3/2, w.timing.LastPoll)
}
