package cache

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
)

// A Request asks for one key.
type Request struct {
	Key entry.Key
	// Hold, if not zero, is how long peers wait for this client's compile. Use it where the end may never be seen.
	Hold time.Duration
	// NoLease means that the client neither waits nor is waited for.
	NoLease bool
}

// Get returns a ticket that holds the entry, or else the duty to compile it. It may first wait for a peer's compile,
// for at most the client's MaxWait, or until ctx ends.
func (cl *Session) Get(ctx context.Context, request Request) *Ticket {
	parts := make(map[string]string, len(request.Key.Parts)+2)
	maps.Copy(parts, request.Key.Parts)
	parts[entry.PartFlavour], parts[entry.PartSalt] = host.Flavour(), cl.Settings.Salt
	request.Key.Parts = parts

	t := &Ticket{Request: request, client: cl, digest: request.Key.Digest(), asked: time.Now()}
	switch {
	case cl.cachesNothing():
		t.reason = "the mode is " + string(cl.Settings.Mode)
	case cl.Only != nil:
		if cl.open(); cl.Only[t.digest] || cl.Only[AnyKey] {
			_ = t.findOnNode() || t.findInStores()
		}
	default:
		cl.open()
		t.Keep = true
		t.resolve(ctx)
	}
	t.answered = time.Now()
	cl.cache.mutex.Lock()
	defer cl.cache.mutex.Unlock()
	cl.tickets = append(cl.tickets, t)
	return t
}

// resolve ends with an entry, with the flight that makes this client the compiler, or with neither.
func (t *Ticket) resolve(ctx context.Context) {
	cl := t.client
	defer cl.endHeadStart()
	if !t.NoLease && cl.Settings.MaxWait > 0 {
		t.stayBehind(ctx)
	}
	if t.findOnNode() {
		return
	}
	if t.NoLease {
		t.findInStores()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cl.Settings.MaxWait)
	defer cancel()
	for {
		f, leads := cl.join(t.digest)
		cl.endHeadStart()
		if leads {
			t.lead(ctx, f)
			return
		}
		goOn := t.follow(ctx, f)
		if t.findOnNode() {
			return
		}
		if !goOn {
			t.findInStores()
			return
		}
	}
}

// lead asks the stores on behalf of the whole node.
func (t *Ticket) lead(ctx context.Context, f *flight) {
	cl := t.client
	found := t.findOnNode() || slices.ContainsFunc(cl.readOnly, t.recallIn) || t.recallIn(cl.shared) || slices.ContainsFunc(cl.readOnly, t.findIn)
	result := proceed
	if !found && cl.shared != nil {
		result = t.await(ctx, f, cl.shared)
	}
	if !found && result == proceed {
		// Without a lease in the store, one on the node still keeps this node's other agents from compiling.
		result = t.await(ctx, f, cl.unpublished)
	}
	switch {
	case t.Entry != nil:
		f.finish(published)
	case errors.Is(ctx.Err(), context.Canceled):
		f.finish(orphaned)
	case result == everyoneCompiles:
		f.finish(failed)
	case result == thisOneCompiles:
		f.finish(orphaned)
	default:
		t.flight = f
		f.startCompiling(t.Hold)
	}
}

func (t *Ticket) findOnNode() bool {
	return t.findIn(t.client.copies) || t.findIn(t.client.unpublished)
}

func (t *Ticket) findInStores() bool {
	cl := t.client
	return slices.ContainsFunc(cl.readOnly, t.findIn) || (cl.shared != nil && t.findIn(cl.shared))
}

func (t *Ticket) recallIn(p *place) bool { return p != nil && t.takeFrom(p, p.recall(t.digest)) }

func (t *Ticket) findIn(p *place) bool {
	if t.recallIn(p) {
		return true
	}
	state, err := p.look(t.digest)
	if err != nil {
		t.client.complain(p, "read", err)
	}
	return t.takeFrom(p, state.Objects)
}

// takeFrom makes the first sound and acceptable object the ticket's entry.
func (t *Ticket) takeFrom(p *place, objects []store.Object) bool {
	for _, object := range objects {
		if t.client.isAside(object.Ref) {
			t.reason = "the entry was set aside"
			continue
		}
		if slices.Contains(t.outdated, object.Ref) {
			continue
		}
		e, err := p.load(object, t.client.cache.scratch)
		if err != nil {
			t.cannotLoad(p, object, err)
			continue
		}
		if !t.accepts(e) {
			t.outdated, t.reason = append(t.outdated, e.Ref), "the mode is recache"
			e.Close()
			continue
		}
		t.Entry, t.source = e, p.source
		t.client.spread(e, p)
		return true
	}
	return false
}

func (t *Ticket) cannotLoad(p *place, object store.Object, err error) {
	if errors.Is(err, fs.ErrNotExist) { // evicted since the listing
		return
	}
	t.reason = err.Error()
	damaged := errors.Is(err, entry.ErrDamaged)
	if p.writable && (damaged || errors.Is(err, store.ErrUntrusted)) {
		_ = p.do(func() error { return p.Discard(object) })
	}
	if !damaged || !p.writable {
		t.client.complain(p, "load an entry from", err)
	}
}

// accepts is false, in mode recache, for what an earlier job stored.
func (t *Ticket) accepts(e *entry.Entry) bool {
	cl := t.client
	if cl.Settings.Mode != config.Recache || t.waited > 0 {
		return true
	}
	meta, err := e.Meta()
	if err != nil {
		return false
	}
	ours := meta.Job == cl.Labels.Job && meta.Mode == string(config.Recache)
	return ours || (meta.Node == cl.Labels.Node && meta.Created.After(cl.Started))
}

// spread copies an entry that was found at one place to the others that should have it.
func (cl *Session) spread(e *entry.Entry, from *place) {
	if from == cl.shared || from == cl.copies {
		cl.used(e.Ref, from == cl.shared)
	}
	switch {
	case from.remote != nil:
		_ = cl.copyPack(e.Ref, from) || cl.keepOnNode(cl.copies, e)
	case from == cl.unpublished && cl.publish(e) && cl.keepOnNode(cl.copies, e):
		_ = from.Discard(store.Object{Ref: e.Ref})
	}
}

func (cl *Session) publish(e *entry.Entry) bool {
	if !cl.canPublish() {
		return false
	}
	if err := cl.shared.put(e); err != nil {
		cl.cannotWrite.Store(true)
		cl.complain(cl.shared, "write", err)
		return false
	}
	cl.used(e.Ref, true)
	cl.grew(e.Size())
	return true
}

func (cl *Session) keepOnNode(p *place, e *entry.Entry) bool {
	if err := p.Put(e); err != nil {
		cl.complain(p, "write", err)
		return false
	}
	cl.cache.tierHasGrown(e.Size(), cl.Settings.MaxSize)
	return true
}
