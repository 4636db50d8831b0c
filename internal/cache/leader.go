package cache

import (
	"context"
	"time"

	"github.com/jitonce/jitonce/internal/store"
)

// A process's first compile is its dearest, so the next should go to one that has already compiled. After a compile,
// the others who need that same kernel therefore wait until its owner asks for another, or for a moment.
// A kernel that one rank alone needs is never delayed.
type leadership struct {
	headOn  *flight       // the flight whose followers it has a head start on
	dearest time.Duration // of its compiles: about what a new leader would cost
	wasted  int           // head starts in a row that ran out, as they do when ranks meet after each compile
}

func (f *flight) finishWithHeadStart(cost time.Duration) {
	cl, c := f.owner, f.owner.cache
	cl.endHeadStart()
	f.withLease(true, store.Lease.Release)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f.landed, cl.headOn, cl.dearest = true, f, max(cl.dearest, cost)
	allowance := max(min(cl.dearest/2, c.timing.HeadStart)>>cl.wasted, min(cost/8, c.timing.HeadStart))
	time.AfterFunc(allowance, func() {
		c.mutex.Lock()
		if cl.headOn == f {
			cl.headOn, cl.wasted = nil, cl.wasted+1
		}
		c.mutex.Unlock()
		f.finish(published)
	})
}

func (cl *Session) endHeadStart() {
	cl.cache.mutex.Lock()
	f := cl.headOn
	if f != nil {
		cl.headOn, cl.wasted = nil, 0
	}
	cl.cache.mutex.Unlock()
	f.finish(published)
}

// stayBehind keeps a client that has never compiled from overtaking the one that has just compiled this key.
func (t *Ticket) stayBehind(ctx context.Context) {
	cl, c := t.client, t.client.cache
	c.mutex.Lock()
	f := c.flights[flightName{cl.Settings.Store, t.digest}]
	behind := f != nil && f.landed && f.owner.PID != cl.PID && cl.dearest == 0
	c.mutex.Unlock()
	if behind {
		select {
		case <-f.done:
		case <-ctx.Done():
		}
	}
}
