package cache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/store"
)

// Why a client compiles without a lease.
const (
	reasonStalled    = "a peer's compile took longer than JITONCE_MAX_WAIT"
	reasonPeerFailed = "a peer's compile stored nothing"
	reasonCycle      = "a peer is compiling the same call cycle from its other end"
)

type verdict int

const (
	proceed          verdict = iota // this place has no entry and no lease to offer
	settled                         // the ticket has the entry, or the flight has the lease
	everyoneCompiles                // the holder gave up
	thisOneCompiles                 // this client cannot wait, though others can
)

// A vigil is what a waiter has seen of a lease. It judges by its own elapsed time, never by another node's clock.
type vigil struct {
	last      *store.LeaseState
	unchanged time.Duration
	pause     time.Duration
}

// await looks at one place until the entry appears there, or the lease is won, or waiting is useless.
func (t *Ticket) await(ctx context.Context, f *flight, p *place) verdict {
	cl := t.client
	defer cl.setWaitsFor(nil)
	watch := vigil{pause: cl.cache.timing.FirstPoll}
	for {
		state, err := p.look(t.digest)
		if err != nil {
			cl.complain(p, "read", err)
			return proceed
		}
		if t.takeFrom(p, state.Objects) {
			return settled
		}
		if state.Unstorable {
			return everyoneCompiles
		}
		lease := state.Lease
		if lease == nil && watch.last != nil {
			// A listing is not atomic, and can miss both the lease that went and the entry that came.
			if t.findIn(p) {
				return settled
			}
			t.reason = reasonPeerFailed
			return everyoneCompiles
		}
		watch.see(lease)
		if lease == nil || t.mayTakeOver(ctx, &watch) {
			if result, decided := t.claim(f, p, lease); decided {
				return result
			}
			watch.see(&store.LeaseState{Generation: nextGeneration(lease)})
		} else if cl.setWaitsFor(append([]string{store.ShortKey(t.digest)}, lease.WaitsFor...)); cl.inCycle() {
			t.reason = reasonCycle
			return thisOneCompiles
		}
		if ctx.Err() != nil {
			t.reason = reasonStalled
			return thisOneCompiles
		}
		t.sleep(ctx, f, &watch)
	}
}

func (v *vigil) see(lease *store.LeaseState) {
	if lease == nil || v.last == nil || lease.Generation != v.last.Generation || lease.Pulse != v.last.Pulse {
		v.unchanged = 0
	}
	v.last = lease
}

func (t *Ticket) sleep(ctx context.Context, f *flight, watch *vigil) {
	c := t.client.cache
	c.mutex.Lock()
	f.waited = true
	c.mutex.Unlock()
	pause := time.Duration(float64(watch.pause) * (0.75 + rand.Float64()/2))
	began := time.Now()
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	t.waited += time.Since(began)
	watch.unchanged += pause // not the time that passed: the whole job may have been suspended
	watch.pause = min(watch.pause*3/2, c.timing.LastPoll)
}

func (t *Ticket) mayTakeOver(ctx context.Context, watch *vigil) bool {
	c, lease := t.client.cache, watch.last
	if lease.Orphaned || watch.unchanged >= c.timing.Dead || diedHere(lease.Holder) {
		t.reason = "the peer that was compiling it died"
		return true
	}
	c.mutex.Lock()
	stalled := c.stalled[lease.Holder]
	c.mutex.Unlock()
	if stalled || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.reason = reasonStalled
		t.client.giveUpOn(ctx, lease.Holder, t)
		return true
	}
	return false
}

// diedHere reports whether a holder was an agent of this node that no longer runs.
func diedHere(holder string) bool {
	rest, here := strings.CutPrefix(holder, host.PIDSpace()+"-")
	text, _, _ := strings.Cut(rest, "-")
	pid, err := strconv.Atoi(text)
	if !here || err != nil || pid <= 0 {
		return false
	}
	stat, err := proc.Find(pid)
	return (err != nil || stat.Ended()) && !errors.Is(unix.Kill(pid, 0), unix.EPERM) // /proc can hide other users' processes
}

// giveUpOn makes one time-out the last for that holder.
func (cl *Session) giveUpOn(ctx context.Context, holder string, t *Ticket) {
	if holder == "" || cl.Settings.MaxWait == 0 || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return
	}
	firstTime(cl.cache, cl.cache.stalled, holder)
	cl.Warn("stall", fmt.Sprintf("waited %v for a peer to compile %q, and will compile it here; JITONCE_MAX_WAIT sets the limit", cl.Settings.MaxWait, t.Key.Name))
}

// claim tries for the generation after previous. It is undecided if somebody else won.
func (t *Ticket) claim(f *flight, p *place, previous *store.LeaseState) (result verdict, decided bool) {
	cl := t.client
	if p == cl.shared && !cl.canPublish() {
		return proceed, true
	}
	lease, err := p.claim(t.digest, nextGeneration(previous), cl.holder)
	if errors.Is(err, store.ErrHeld) {
		return proceed, false
	}
	if err != nil {
		if p == cl.shared {
			cl.cannotWrite.Store(true)
		}
		cl.complain(p, "write", err)
		return proceed, true
	}
	f.leaseMutex.Lock()
	f.lease, f.leasePlace = lease, p
	f.leaseMutex.Unlock()
	t.findIn(p) // the last holder may have published between the look and the claim
	return settled, true
}

func nextGeneration(lease *store.LeaseState) int {
	if lease == nil {
		return 0
	}
	return lease.Generation + 1
}

func (cl *Session) setWaitsFor(keys []string) {
	cl.cache.mutex.Lock()
	defer cl.cache.mutex.Unlock()
	cl.waitsFor = keys
}
