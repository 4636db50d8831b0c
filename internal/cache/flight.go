package cache

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// A flight is one client fetching or compiling a key while the node's other clients sleep.
type flight struct {
	name  flightName
	owner *Session
	done  chan struct{}

	// Guarded by the cache's mutex.
	compiling bool
	landed    bool // the entry is stored, and the flight lasts only for its owner's head start
	waited    bool // the owner had to wait, so its followers have too

	ending  sync.Once
	outcome outcome // set before done closes

	leaseMutex sync.Mutex
	lease      store.Lease
	leasePlace *place
}

type flightName struct {
	store string
	key   entry.Digest
}

type outcome int

const (
	published outcome = iota // followers find the entry
	failed                   // followers all compile
	orphaned                 // one follower takes over
)

const cycleCheck = 100 * time.Millisecond

// join returns the key's flight, and whether this client has just begun it.
func (cl *Session) join(key entry.Digest) (f *flight, leads bool) {
	c, name := cl.cache, flightName{cl.Settings.Store, key}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if f = c.flights[name]; f != nil {
		return f, false
	}
	f = &flight{name: name, owner: cl, done: make(chan struct{})}
	c.flights[name] = f
	return f, true
}

// follow sleeps until a flight ends. It returns false if the client should now compile for itself.
func (t *Ticket) follow(ctx context.Context, f *flight) bool {
	cl, c := t.client, t.client.cache
	began := time.Now()
	c.mutex.Lock()
	cl.awaited = f
	stalled := f.compiling && c.stalled[f.owner.holder]
	nested := len(cl.tickets) > 0
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		cl.awaited = nil
		if f.compiling || f.waited {
			t.waited += time.Since(began)
		}
	}()
	if stalled {
		t.reason = reasonStalled
		return false
	}

	var recheck <-chan time.Time
	if nested {
		ticker := time.NewTicker(cycleCheck)
		defer ticker.Stop()
		recheck = ticker.C
	}
	for !nested || !cl.inCycle() {
		select {
		case <-f.done:
			if f.outcome == failed {
				t.reason = reasonPeerFailed
			}
			return f.outcome != failed
		case <-ctx.Done():
			t.reason = reasonStalled
			c.mutex.Lock()
			compiling := f.compiling
			c.mutex.Unlock()
			if compiling {
				cl.giveUpOn(ctx, f.owner.holder, t)
			}
			return false
		case <-recheck:
		}
	}
	t.reason = reasonCycle
	return false
}

// chain lists the short keys that the client waits for, directly or through other holders. It needs the mutex.
func (cl *Session) chain() (keys []string) {
	for cl.awaited != nil && cl.cache.flights[cl.awaited.name] == cl.awaited && len(keys) < store.MaxWaitsFor {
		keys, cl = append(keys, store.ShortKey(cl.awaited.name.key)), cl.awaited.owner
	}
	return append(keys, cl.waitsFor...)
}

// inCycle reports whether the client's wait leads back to a key that it holds, and if so ends that wait,
// so that the others in the cycle keep theirs. A chain too long to tell counts as a cycle.
func (cl *Session) inCycle() bool {
	cl.cache.mutex.Lock()
	defer cl.cache.mutex.Unlock()
	chain := cl.chain()
	found := slices.ContainsFunc(cl.tickets, func(t *Ticket) bool {
		return t.flight != nil && (len(chain) > store.MaxWaitsFor || slices.Contains(chain, store.ShortKey(t.digest)))
	})
	if found {
		cl.awaited, cl.waitsFor = nil, nil
	}
	return found
}

// startCompiling keeps the flight's lease alive until the flight ends, or for hold if that is not zero.
func (f *flight) startCompiling(hold time.Duration) {
	c := f.owner.cache
	c.mutex.Lock()
	f.compiling = true
	c.mutex.Unlock()
	go func() {
		var expired <-chan time.Time
		if hold > 0 {
			expired = time.After(hold)
		}
		ticker := time.NewTicker(min(2*cycleCheck, c.timing.Beat))
		defer ticker.Stop()
		var shown []string
		var shownAt time.Time
		for {
			select {
			case <-f.done:
				return
			case <-expired:
				f.finish(failed)
			case <-ticker.C:
				c.mutex.Lock()
				chain := f.owner.chain()
				c.mutex.Unlock()
				if time.Since(shownAt) >= c.timing.Beat || !slices.Equal(chain, shown) {
					shown, shownAt = chain, time.Now()
					f.withLease(false, func(lease store.Lease) error { return lease.Beat(chain) })
				}
			}
		}
	}()
}

// withLease ignores failures: a lease that is lost or left behind only costs time.
func (f *flight) withLease(last bool, operation func(store.Lease) error) {
	f.leaseMutex.Lock()
	defer f.leaseMutex.Unlock()
	if lease := f.lease; lease != nil {
		_ = f.leasePlace.do(func() error { return operation(lease) })
	}
	if last {
		f.lease = nil
	}
}

// finish ends a flight, if there is one and it has not ended.
func (f *flight) finish(result outcome) {
	if f == nil {
		return
	}
	f.ending.Do(func() {
		if result == orphaned {
			f.withLease(true, store.Lease.Orphan)
		} else {
			f.withLease(true, store.Lease.Release)
		}
		c := f.owner.cache
		c.mutex.Lock()
		delete(c.flights, f.name)
		c.mutex.Unlock()
		f.outcome = result
		close(f.done)
	})
}
