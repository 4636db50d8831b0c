package cache

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/cache/lease"
	"github.com/jitonce/jitonce/internal/cache/tiers"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/awake"
)

// A Request asks for one key.
type Request struct {
	Key entry.Key
	// Hold, if not zero, is how long peers wait for this session's compile. Use it where the end may never be seen.
	Hold time.Duration
	// NoLease means that the session neither waits nor is waited for.
	NoLease bool
	// Family, if not empty, says that the program did not ask for this kernel to be cached. See variants.go.
	Family string
	// Missed, if not nil, is called when this request looks in a store for its whole node, and does not find the key.
	Missed func()
}

// After MaxWait one waiter takes over, and the rest wait for that one. If a compile cannot finish while its peers wait,
// that would go on once for each rank. So a request waits for at most this many times MaxWait in all.
const maxWaits = 3

// Why a session compiles although a peer did too. These go into the journal.
const (
	reasonDied       = "the peer that was compiling it died"
	reasonStalled    = "a peer's compile took longer than JITONCE_MAX_WAIT"
	reasonPeerFailed = "a peer's compile stored nothing"
	reasonCycle      = "a peer is compiling the same call cycle from its other end"
)

// Get returns a ticket that holds the entry, or else the duty to compile it.
// It may first wait for a peer's compile, but no longer than until ctx ends.
func (s *Session) Get(ctx context.Context, request Request) *Ticket {
	parts := make(map[string]string, len(request.Key.Parts)+2)
	maps.Copy(parts, request.Key.Parts)
	parts[entry.PartFlavour], parts[entry.PartSalt] = s.cache.flavour, s.Settings.Salt
	request.Key.Parts = parts

	t := &Ticket{Request: request, session: s, digest: request.Key.Digest()}
	t.asked = time.Now()
	if s.cachesNothing() {
		t.Reason = "the mode is " + string(s.Settings.Mode)
	} else if t.search = s.renewedTiers().Search(t.digest, &t.Result, s.accepts); s.Only == nil {
		t.Keep = true
		t.resolve(ctx)
		t.admitVariant()
	} else if s.Only[t.digest] || s.Only[AnyKey] {
		_ = t.search.OnNode() || t.search.InStores()
	}
	return t.open()
}

// accepts is true of every entry, except in mode recache. That mode is the cure for an input that keys miss, so it
// takes only what is certainly new: an entry that the same mode made, in this job or on this node since the run began.
// Having waited for a peer proves nothing, because the peer may have failed and left the old entry in place.
func (s *Session) accepts(e *entry.Entry) bool {
	if s.Settings.Mode != config.Recache {
		return true
	}
	meta, err := e.Meta()
	return err == nil && meta.Mode == string(config.Recache) &&
		(meta.Job == s.Labels.Job || (meta.Node == s.Labels.Node && meta.Created.After(s.Started)))
}

// resolve leaves the ticket with an entry, or with a flight for which it must compile, or with neither.
// In the last case the program compiles too, but nobody waits for it.
func (t *Ticket) resolve(ctx context.Context) {
	s, maxWait := t.session, t.session.Settings.MaxWait
	defer s.member.EndHeadStart()
	if t.NoLease {
		_ = t.search.OnNode() || t.search.InStores()
		return
	}
	if maxWait > 0 {
		s.member.StayBehind(ctx, t.digest)
	}
	if t.search.OnNode() {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if maxWait <= 0 {
		cancel()
	}
	timer := awake.AfterFunc(maxWaits*min(maxWait, math.MaxInt64/maxWaits), cancel)
	for again := true; again; {
		if f, leads := s.member.Enter(t.digest); leads {
			again = false
			t.lead(ctx, f)
		} else {
			again = t.follow(ctx, f)
		}
	}
	if min(t.waited, timer.Stop()) >= maxWait && maxWait > 0 {
		s.Warn("stall", fmt.Sprintf("waited %v for a peer to compile %q, after which one waiting process compiles it too; "+
			"JITONCE_MAX_WAIT sets the limit", maxWait, t.Key.Name))
	}
}

// follow waits for another session of this agent, and reports whether to enter the key's flight again.
func (t *Ticket) follow(ctx context.Context, f *flight.Flight) (again bool) {
	outcome, waited := t.session.member.Follow(ctx, f, t.session.Settings.MaxWait)
	t.waited += waited
	switch outcome {
	case flight.Published, flight.Orphaned:
		again = true
	case flight.Stalled:
		again, t.Reason = true, reasonStalled
	case flight.Unstorable: // the leader has just looked in the stores
		t.unstorable = true
		return false
	case flight.Failed:
		t.Reason = reasonPeerFailed
	case flight.GaveUp:
		t.Reason = reasonStalled
	case flight.InCycle:
		t.Reason = reasonCycle
	}
	if t.search.OnNode() || (!again && t.search.InStores()) {
		return false
	}
	return again
}

// lead asks the stores on behalf of the whole node, and then ends the flight or compiles for it.
func (t *Ticket) lead(ctx context.Context, f *flight.Flight) {
	if t.search.OnNode() || t.search.BeforeListing() { // the last flight may have ended since resolve looked
		f.End(flight.Published)
		return
	}
	switch result := t.awaitLease(ctx, f); result.Outcome {
	case lease.Found:
		f.End(flight.Published)
	case lease.Unstorable:
		t.unstorable = true
		f.End(flight.Unstorable)
	case lease.Failed:
		t.Reason = reasonPeerFailed
		f.End(flight.Failed)
	case lease.GaveUp:
		t.Reason = reasonStalled
		f.End(flight.Orphaned)
	case lease.InCycle:
		t.Reason = reasonCycle
		f.End(flight.Orphaned)
	default: // it has the lease, or there is none to be had
		t.flight = f
		f.Compile(t.Hold, func(outcome flight.Outcome) {
			result.Lease.End(outcome == flight.Orphaned || outcome == flight.Stalled)
		})
	}
}

// awaitLease waits in the store. If it can have no lease there, one in the node tier still keeps
// this node's other agents from compiling the key too.
func (t *Ticket) awaitLease(ctx context.Context, f *flight.Flight) (result lease.Result) {
	s, view := t.session, t.session.tiers()
	for _, tier := range []*tiers.Tier{view.Shared, view.Unpublished} {
		if tier == nil {
			continue
		}
		result = s.cache.leases.Await(ctx, lease.Request{
			Store: tier.Store, Key: t.digest, Holder: s.holder, MayClaim: view.CanWrite(tier), MaxWait: s.Settings.MaxWait,
			Cycles: f, Load: func(refs []entry.Ref) bool {
				found := t.search.Load(tier, refs)
				if !found && t.Missed != nil {
					t.Missed()
				}
				return found
			},
		})
		if t.waited += result.Waited; result.Stalled {
			t.Reason = reasonStalled
		} else if result.Died && t.Reason != reasonStalled { // a stalled flight hands its lease over as a dead one does
			t.Reason = reasonDied
		}
		switch {
		case result.Outcome == lease.Unreadable:
			view.WarnOf(tier, "read", result.Err)
		case result.Outcome != lease.Unwritable:
			return result
		case result.Err != nil:
			view.WriteFailed(tier, result.Err)
		}
	}
	return result
}
