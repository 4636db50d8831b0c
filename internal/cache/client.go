package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
)

// A Session is one thread of a program, asking one thing at a time. Its tickets may nest.
type Session struct {
	Program
	cache  *Cache
	voice  Notifier
	holder string // its name on a lease
	writes bool   // whether its mode writes the store

	opening     sync.Once
	own         *remote
	shared      *place   // the store; nil if it cannot be used
	readOnly    []*place // the read stores
	copies      *place   // on the node: entries that a store has too
	unpublished *place   // on the node: entries that no store has
	cannotWrite atomic.Bool

	// Guarded by the cache's mutex.
	tickets  []*Ticket
	awaited  *flight  // the flight of another client that it waits for
	waitsFor []string // the short keys that it waits for in a store
	leadership
}

// Connect admits a client. It touches no store until the first Get.
func (c *Cache) Connect(program Program, voice Notifier) *Session {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.clients++
	mode, rank := program.Settings.Mode, program.Labels.Rank
	writes := mode == config.Normal || mode == config.Recache || (mode == config.Rank0 && (rank == "" || rank == "0"))
	return &Session{
		Program: program, cache: c, voice: voice, writes: writes,
		holder: fmt.Sprintf("%s-%d-%d", host.PIDSpace(), os.Getpid(), c.clients),
	}
}

// Close hands the client's compiles to others.
func (cl *Session) Close() {
	cl.endHeadStart()
	for _, writer := range valuesOf(&cl.cache.mutex, cl.cache.journals) {
		writer.Unfold()
	}
	cl.cache.mutex.Lock()
	tickets := cl.tickets
	cl.tickets = nil
	cl.cache.mutex.Unlock()
	for _, ticket := range tickets {
		if ticket.Entry != nil {
			ticket.Entry.Close()
		} else {
			ticket.flight.finish(orphaned)
		}
	}
}

// Bypass records a compile that has no key.
func (cl *Session) Bypass(runtime, name, reason string) {
	event := cl.event(journal.Bypass, time.Now())
	event.Runtime, event.Name, event.Reason = runtime, name, reason
	cl.record(event)
}

// Warn speaks once for each cause and job, however many of the job's processes meet it on this node.
func (cl *Session) Warn(cause, text string) {
	if firstTime(cl.cache, cl.cache.warned, warning{cl.Labels.Job, cause}) {
		cl.voice.Warn(cause, text)
	}
}

func (cl *Session) cachesNothing() bool {
	return cl.Settings.Mode == config.NoCache || cl.Settings.Mode == config.Bypass
}

func (cl *Session) open() {
	cl.opening.Do(func() {
		c, settings := cl.cache, cl.Settings
		cl.own = c.remote(settings.Store, accessOf(settings))
		identity := []string{settings.Store}
		if settings.Store == "" {
			cl.Warn("cache", "there is no home directory for a store, so kernels are shared on this node only; set JITONCE_STORE")
		} else {
			cl.shared = cl.reach(cl.own, "store", cl.writes && cl.Only == nil, &identity)
		}
		for _, root := range settings.ReadStores {
			if found := cl.reach(c.remote(root, store.Foreign), "read store", false, &identity); found != nil {
				cl.readOnly = append(cl.readOnly, found)
			}
		}
		cl.copies = c.tier(identity...)
		cl.unpublished = c.tier("unpublished", settings.Store)
		marks, _ := cl.unpublished.Marks(false) // what jobs that could not write the store have set aside
		for ref := range marks.Aside {
			cl.own.markAside(ref)
		}
	})
}

// reach surveys a store, and adds to identity what the node's copies of it depend on.
func (cl *Session) reach(r *remote, source string, writable bool, identity *[]string) *place {
	longest := cl.cache.timing.StoreLimit
	found := &place{Store: r.dir, source: source, remote: r, writable: writable, limit: min(max(cl.Settings.MaxWait, longest/5), longest)}
	survey := r.survey(cl.Labels.Job, writable, found.limit)
	madeByRankZero := r == cl.own && cl.Settings.Mode == config.Rank0 && survey.usable()
	if survey.err != nil && !madeByRankZero {
		cl.complain(found, "use", survey.err)
	}
	if !survey.usable() {
		return nil
	}
	*identity = append(*identity, r.dir.Root(), survey.epoch)
	return found
}

// complain tells the user what a failure at a place costs, and what to do about it.
func (cl *Session) complain(p *place, verb string, err error) {
	if p.remote == nil {
		cl.Warn("cache", fmt.Sprintf("cannot %s the node tier in %s (%v); set JITONCE_LOCAL to a directory with room", verb, cl.cache.scratch, err))
		return
	}
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err
	}
	next := "Run `jitonce doctor`, or set JITONCE_STORE"
	if p.remote != cl.own {
		next = "Check JITONCE_READ_STORES"
	}
	cl.Warn("cache", fmt.Sprintf("cannot %s the %s %s (%v), so some kernels are compiled again. %s", verb, p.source, p.remote.dir.Root(), err, next))
}

func (cl *Session) canPublish() bool {
	return cl.shared != nil && cl.shared.writable && !cl.cannotWrite.Load()
}

func (cl *Session) isAside(ref entry.Ref) bool {
	return cl.own.isAside(ref) || slices.ContainsFunc(cl.readOnly, func(p *place) bool { return p.remote.isAside(ref) })
}

// setAside retires one compile: here at once, and on other nodes from their next job on.
func (cl *Session) setAside(ref entry.Ref) {
	cl.own.markAside(ref)
	object := store.Object{Ref: ref}
	_ = cl.copies.Discard(object)
	_ = cl.unpublished.Discard(object)
	if shared := cl.shared; shared != nil && cl.writes {
		_ = shared.do(func() error { return errors.Join(shared.SetAside(ref), shared.Discard(object)) })
	} else {
		_ = cl.unpublished.SetAside(ref)
	}
}

func (cl *Session) record(event journal.Event) {
	if !cl.cachesNothing() {
		cl.open()
	}
	inStore := !cl.cachesNothing() && cl.canPublish() && !cl.own.hung.Load()
	if cl.cache.journal(cl.Settings, !inStore).Add(event) && inStore {
		cl.grew(journal.LineSize)
	}
	if cl.Settings.Log && event.Kind != journal.Use {
		cl.voice.Say(describe(event))
	}
}

func describe(e journal.Event) string {
	text := fmt.Sprintf("%s %s %q", e.Kind, e.Runtime, e.Name)
	if e.Kind == journal.Hit {
		text += " from the " + e.Source
	} else if e.Seconds > 0 {
		text += fmt.Sprintf(" in %.2f s", e.Seconds)
	}
	if e.Waited > 0 {
		text += fmt.Sprintf(" after a wait of %.2f s", e.Waited)
	}
	if e.Reason != "" {
		text += fmt.Sprintf(": %q", e.Reason)
	}
	if e.NotKept != "" {
		text += fmt.Sprintf("; not stored: %q", e.NotKept)
	}
	return text
}
