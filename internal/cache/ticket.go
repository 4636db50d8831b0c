package cache

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/cache/tiers"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// After this many entries have failed to load, the fault is probably the program's, so it compiles for itself.
const maxRejections = 2

// A Ticket is the answer to one Get. Its Entry is nil if the program must compile.
// Settle a hit by Loaded, Skip or Unusable, and a compile by Put, Abandon or Refuse.
type Ticket struct {
	Request
	tiers.Result
	Keep bool // whether a Put would be stored

	session    *Session
	digest     entry.Digest
	search     *tiers.Search
	flight     *flight.Flight // nil unless others may be waiting for this compile
	unstorable bool           // an earlier compile of the key was refused
	notKept    string         // why Keep is false, if the kernel's family is the reason
	newData    bool           // another job has stored a kernel that differs from this one only in its data
	rejections int

	asked, answered time.Time
	waited          time.Duration
	nested          time.Duration // spent on the tickets inside this one; guarded by the session's mutex
	inner           time.Duration // the same, but with helpers' too
}

// Loaded records that the program is using the entry.
func (t *Ticket) Loaded() {
	if event := t.settle(journal.Hit); t.Entry != nil {
		event.Entry, event.Bytes, event.Saved = t.Entry.ID.String(), t.Entry.Size(), t.Entry.Cost.Seconds()
		event.Source, event.Reason = t.Source, ""
		t.session.record(event)
	}
	t.flight.End(flight.Failed)
}

// Skip settles a ticket without a hit: its entry is sound, but was not the one wanted.
// Such an entry leads on to the one that is, so gc and export must know that the job needed it.
func (t *Ticket) Skip() {
	if event := t.settle(journal.Use); t.Entry != nil {
		event.Entry, event.Reason = t.Entry.ID.String(), ""
		t.session.record(event)
	}
	t.flight.End(flight.Failed)
}

// Unusable settles a hit that could not be loaded for a reason of this node's, such as a full disk.
// The entry stays, and the journal records the compile that the program makes instead.
func (t *Ticket) Unusable(reason string) {
	if t.Entry != nil {
		t.Entry.Close()
		t.Entry, t.Reason = nil, "the entry could not be loaded on this node: "+reason
	}
	t.Abandon(reason)
}

// Reject revokes an entry that failed to load by its own fault, and asks again. The ticket stays open.
func (t *Ticket) Reject(ctx context.Context, reason string) {
	if t.Entry == nil {
		return
	}
	reason = "the entry failed to load: " + reason
	t.Revoke(reason)
	t.Entry.Close()
	t.Entry = nil
	if t.rejections++; t.Keep && t.rejections < maxRejections {
		t.resolve(ctx)
	}
	t.Reason, t.answered = reason, time.Now()
}

// Revoke retires the ticket's entry for every node. It may be called after the session has closed.
func (t *Ticket) Revoke(reason string) { t.session.Revoke(t.Entry.Ref, t.Key, reason) }

// Put stores the next size bytes of body as the compile's result, and returns when other nodes can find it.
// An error means that body ended early: the program has gone, and Close will pass the compile on.
func (t *Ticket) Put(body io.Reader, size int64, notes map[string]string) error {
	s := t.session
	if !t.Keep || t.Entry != nil {
		t.Abandon(t.notKept)
		return nil
	}
	meta := entry.Meta{Key: t.Key, Notes: notes, Created: time.Now(), Job: s.Labels.Job, Node: s.Labels.Node, Mode: string(s.Settings.Mode)}
	source := &watchedReader{Reader: body}
	switch e, err := entry.Seal(t.digest, meta, t.elapsed(), source, size, s.cache.scratch); {
	case err != nil && source.failed:
		return err
	case errors.Is(err, entry.ErrTooLarge):
		t.Refuse(err.Error())
	case err != nil:
		s.tiers().WriteFailed(s.tiers().Unpublished, err)
		t.Abandon(err.Error())
	default:
		defer e.Close()
		event := t.settle(journal.Compile)
		if event.NotKept = t.publish(e); event.NotKept == "" {
			event.Entry, event.Bytes = e.ID.String(), e.Size()
			t.noteVariant(e.Size())
		}
		event.AsBypass = t.newData
		s.record(event)
	}
	return nil
}

// A watchedReader tells a program that has gone, by whatever error, from a disk that is full.
type watchedReader struct {
	io.Reader
	failed bool
}

func (r *watchedReader) Read(data []byte) (int, error) {
	count, err := r.Reader.Read(data)
	r.failed = err != nil
	return count, err
}

// publish stores e and wakes those who wait for it. If it does not store e, it says why.
func (t *Ticket) publish(e *entry.Entry) (notKept string) {
	view := t.session.tiers()
	if !t.flight.Compiling() && (t.search.OnNode() || t.search.InStores()) { // peers were free to compile it too
		t.Entry.Close()
		return "a peer stored it first"
	}
	if !view.Publish(e) {
		t.flight.End(flight.Failed)
		return "neither the store nor the node tier could be written"
	}
	for _, ref := range t.search.Outdated() {
		view.Revoke(ref)
	}
	if t.unstorable {
		view.UnmarkUnstorable(t.digest)
	}
	if t.flight.Compiling() {
		t.flight.Land(e.Cost)
	} else {
		t.session.member.Overtake(t.digest)
	}
	return ""
}

// Abandon records a compile that leaves no entry. All who wait for it then compile for themselves.
func (t *Ticket) Abandon(reason string) {
	event := t.settle(journal.Compile)
	t.flight.End(flight.Failed)
	if t.Entry != nil {
		return
	}
	if t.session.cachesNothing() {
		event.Kind, event.Parts = journal.Bypass, nil
	} else {
		event.NotKept, event.AsBypass = reason, t.Family != ""
	}
	t.session.record(event)
}

// Refuse is Abandon for a key whose result can never be stored. No later rank or job waits for a compile of that key,
// until one of them does store it.
func (t *Ticket) Refuse(reason string) {
	if t.Keep && t.Entry == nil && !t.unstorable {
		t.session.tiers().MarkUnstorable(t.digest)
		t.noteVariant(1) // marks could flood the store as entries could
	}
	t.flight.End(flight.Unstorable)
	t.Abandon(reason)
}

// elapsed is the time that the program has spent on this load or compile, without those nested in it.
func (t *Ticket) elapsed() time.Duration {
	t.session.mutex.Lock()
	defer t.session.mutex.Unlock()
	return max(time.Since(t.answered)-t.nested, 0)
}

// settle closes the ticket, and returns its event for the caller to complete and record.
func (t *Ticket) settle(kind journal.Kind) journal.Event {
	s := t.session
	event := s.event(kind, t.asked)
	event.Runtime, event.Name, event.Key = t.Key.Runtime, t.Key.Name, t.digest.String()
	event.Waited, event.Seconds, event.Reason = t.waited.Seconds(), t.elapsed().Seconds(), t.Reason
	if kind == journal.Compile {
		event.Parts = t.Key.Parts
	}
	t.Entry.Close()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if i := slices.Index(s.tickets, t); i >= 0 {
		if i > 0 {
			s.tickets[i-1].inner += time.Since(t.asked)
		}
		if i > 0 && journal.IsHelper(t.Key.Runtime) { // its time is part of the kernel that it is compiled for
			s.tickets[i-1].nested += t.nested
		} else if i > 0 {
			s.tickets[i-1].nested += time.Since(t.asked)
		}
		s.tickets = slices.Delete(s.tickets, i, i+1)
	}
	return event
}
