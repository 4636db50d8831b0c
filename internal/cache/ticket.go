package cache

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/cache/tiers"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// After this many entries have failed to load, the fault is probably the program's, so it compiles for itself.
const maxRejections = 2

// A Ticket is the answer to one Get. Its Entry is nil if the program must compile.
// Settle a hit by Loaded, Skip or Unusable, and a compile by Put, Abandon, Decline, Refuse or Skip.
type Ticket struct {
	Request
	tiers.Result
	Keep    bool          // whether a Put would be stored
	Keyless bool          // it came from Bypass
	Site    *journal.Site // for the journal, if the adapter tells it before settling a compile

	session    *Session
	digest     entry.Digest
	search     *tiers.Search
	flight     *flight.Flight // nil unless others may be waiting for this compile
	unstorable bool           // an earlier compile of the key was refused
	notKept    string         // why Keep is false, if the kernel's family is the reason
	newData    bool           // another job has stored a kernel that differs from this one only in its data
	rejections int

	clock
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

// Skip settles a ticket with neither a hit nor a compile: its entry is sound but was not the one wanted, or the runtime
// only made an attempt. Such an entry leads on to the right one, so gc and export must know that the job needed it.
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
	t.Reason = reason
	t.start()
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
	switch e, err := entry.Seal(t.digest, meta, t.cost(), source, size, s.cache.scratch); {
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
		if event.NotKept = t.publish(e, event.Seconds); event.NotKept == "" {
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
func (t *Ticket) publish(e *entry.Entry, seconds float64) (notKept string) {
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
		t.flight.Land(time.Duration(seconds * float64(time.Second)))
	} else {
		t.session.member.Overtake(t.digest)
	}
	return ""
}

// Abandon records a compile that leaves no entry. All who wait for it then compile for themselves.
func (t *Ticket) Abandon(reason string) { t.abandon(reason, t.Family != "") }

// Decline is Abandon for a compile that the next run will probably have to make too, so it counts as a bypass.
func (t *Ticket) Decline(reason string) { t.abandon(reason, true) }

// Release does what cannot be left to an Abandon that will come only once the program has ended:
// it lets those who wait compile for themselves, and prints the program's line of the log.
func (t *Ticket) Release(reason string) {
	t.flight.End(flight.Failed)
	t.session.log(t.unstored(journal.Event{Kind: journal.Compile, Runtime: t.Key.Runtime, Name: t.Key.Name, Reason: t.Reason}, reason))
}

func (t *Ticket) abandon(reason string, asBypass bool) {
	event := t.settle(journal.Compile)
	t.flight.End(flight.Failed)
	if t.Entry == nil {
		event = t.unstored(event, reason)
		event.AsBypass = asBypass && event.Kind == journal.Compile
		t.session.record(event)
	}
}

// unstored completes the event of a compile that leaves no entry.
func (t *Ticket) unstored(event journal.Event, reason string) journal.Event {
	if t.Keyless || t.session.cachesNothing() {
		event.Kind, event.Parts = journal.Bypass, nil
	} else {
		event.NotKept = reason
	}
	return event
}

// Refuse is Decline for a key whose result can never be stored. No later rank or job waits for a compile of that key,
// until one of them does store it.
func (t *Ticket) Refuse(reason string) {
	if t.Keep && t.Entry == nil && !t.unstorable {
		t.session.tiers().MarkUnstorable(t.digest)
		t.noteVariant(1) // marks could flood the store as entries could
	}
	t.flight.End(flight.Unstorable)
	t.Decline(reason)
}
