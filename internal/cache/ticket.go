package cache

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// After this many entries have failed to load, the fault is the program's, and it stops asking.
const maxRejections = 2

// A Ticket is the answer to one Get. Settle a hit by Loaded or Skip, and a compile by Put or Abandon.
type Ticket struct {
	Request
	Entry *entry.Entry // nil if the client must compile
	Keep  bool         // whether a Put would be stored

	client     *Session
	digest     entry.Digest
	flight     *flight     // if others may be waiting for this compile
	outdated   []entry.Ref // what this compile supersedes
	rejections int

	source, reason  string
	asked, answered time.Time
	waited, nested  time.Duration
}

// Loaded records that the program is using the entry.
func (t *Ticket) Loaded() {
	event := t.settle(journal.Hit)
	if t.Entry != nil {
		event.Entry, event.Bytes, event.Saved = t.Entry.ID.String(), t.Entry.Size(), t.Entry.Cost.Seconds()
		event.Source, event.Reason = t.source, ""
		t.client.record(event)
	}
	t.flight.finish(failed)
}

// Skip settles a ticket without a hit: its entry is sound, but was not the one wanted.
// Such an entry leads on to the one that is, so gc and export must know that the job needed it.
func (t *Ticket) Skip() {
	if event := t.settle(journal.Use); t.Entry != nil {
		event.Entry, event.Reason = t.Entry.ID.String(), ""
		t.client.record(event)
	}
	t.flight.finish(failed)
}

// Reject retires an entry that failed to load, and asks again. The ticket stays open.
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
	t.reason, t.answered = reason, time.Now()
}

// Revoke retires the ticket's entry for every node. It may be called after the client has closed.
func (t *Ticket) Revoke(reason string) {
	t.client.setAside(t.Entry.Ref)
	event := t.event(journal.SetAside)
	event.Entry, event.Reason, event.Waited = t.Entry.ID.String(), reason, 0
	t.client.record(event)
}

// Put stores the next size bytes of body as the compile's result, and returns when other nodes can find it.
// The error is body's own: the client has gone, and Close will pass the compile on.
func (t *Ticket) Put(body io.Reader, size int64, notes map[string]string) error {
	cl := t.client
	if !t.Keep || t.Entry != nil {
		t.Abandon("")
		return nil
	}
	cost := t.elapsed()
	meta := entry.Meta{
		Key: t.Key, Notes: notes, Created: time.Now(),
		Job: cl.Labels.Job, Node: cl.Labels.Node, Mode: string(cl.Settings.Mode),
	}
	e, err := entry.Seal(t.digest, meta, cost, body, size, cl.cache.scratch)
	if errors.Is(err, io.EOF) {
		return err
	}
	if err != nil {
		if errors.Is(err, entry.ErrTooLarge) {
			t.Refuse(err.Error())
			return nil
		}
		cl.complain(cl.copies, "write", err)
		t.Abandon(err.Error())
		return nil
	}
	defer e.Close()

	event := t.settle(journal.Compile)
	if event.NotKept = t.keep(e); event.NotKept == "" {
		event.Entry, event.Bytes = e.ID.String(), e.Size()
	}
	cl.record(event)
	return nil
}

// keep stores e and wakes those who wait for it. It returns why it did not, if it did not.
func (t *Ticket) keep(e *entry.Entry) string {
	cl := t.client
	if t.flight == nil && (t.findOnNode() || t.findInStores()) {
		t.Entry.Close()
		return "a peer stored it first"
	}
	onNode := cl.unpublished
	inStore := cl.publish(e)
	if inStore {
		onNode = cl.copies
	}
	if !cl.keepOnNode(onNode, e) && !inStore {
		t.flight.finish(failed)
		return "neither the store nor the node tier could be written"
	}
	for _, ref := range t.outdated {
		cl.setAside(ref)
	}
	if t.flight != nil {
		t.flight.finishWithHeadStart(e.Cost)
		return ""
	}
	cl.cache.mutex.Lock()
	overtaken := cl.cache.flights[flightName{cl.Settings.Store, t.digest}]
	if overtaken != nil && !overtaken.compiling {
		overtaken = nil
	}
	cl.cache.mutex.Unlock()
	overtaken.finish(published)
	return ""
}

// Abandon records a compile that leaves no entry. All who wait for it then compile for themselves.
func (t *Ticket) Abandon(reason string) {
	event := t.settle(journal.Compile)
	t.flight.finish(failed)
	if t.Entry != nil {
		return
	}
	if event.NotKept = reason; t.client.cachesNothing() {
		event.Kind, event.NotKept, event.Parts = journal.Bypass, "", nil
	}
	t.client.record(event)
}

// Refuse is Abandon for a key whose result can never be stored. No later rank or job waits for a compile of it.
func (t *Ticket) Refuse(reason string) {
	if cl := t.client; t.Keep && t.Entry == nil {
		if !cl.canPublish() || cl.shared.do(func() error { return cl.own.dir.MarkUnstorable(t.digest) }) != nil {
			_ = cl.unpublished.dir.MarkUnstorable(t.digest)
		}
	}
	t.Abandon(reason)
}

// Unusable settles a hit that could not be loaded for a reason of this node's, such as a full disk.
// The entry stays, and the journal records the compile that the program makes instead.
func (t *Ticket) Unusable(reason string) {
	if t.Entry != nil {
		t.Entry.Close()
		t.Entry, t.reason = nil, "the entry could not be loaded on this node: "+reason
	}
	t.Abandon(reason)
}

func (t *Ticket) elapsed() time.Duration { return max(time.Since(t.answered)-t.nested, 0) }

func (t *Ticket) event(kind journal.Kind) journal.Event {
	event := t.client.event(kind, t.asked)
	event.Runtime, event.Name, event.Key = t.Key.Runtime, t.Key.Name, t.digest.String()
	event.Waited, event.Reason = t.waited.Seconds(), t.reason
	if kind == journal.Compile {
		event.Parts = t.Key.Parts
	}
	return event
}

// settle closes the ticket, and takes its time off that of the compile that it was nested in.
func (t *Ticket) settle(kind journal.Kind) journal.Event {
	cl := t.client
	event := t.event(kind)
	event.Seconds = t.elapsed().Seconds()
	if t.Entry != nil {
		t.Entry.Close()
	}
	cl.cache.mutex.Lock()
	defer cl.cache.mutex.Unlock()
	if i := slices.Index(cl.tickets, t); i >= 0 {
		if i > 0 {
			cl.tickets[i-1].nested += time.Since(t.asked)
		}
		cl.tickets = slices.Delete(cl.tickets, i, i+1)
	}
	return event
}
