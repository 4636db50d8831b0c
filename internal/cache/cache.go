// Package cache is get-or-compile across the node tier and the stores. It holds all of the single-flight logic.
//
// Nothing here fails a request: when a store breaks, hangs or fills, the answer is "compile it yourself".
package cache

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
)

// Timing holds the cache's intervals, so that tests can shrink them.
type Timing struct {
	Beat       time.Duration // between a holder's signs of life
	Dead       time.Duration // without one, after which a waiter takes over
	FirstPoll  time.Duration
	LastPoll   time.Duration // the longest pause between looks at a lease
	HeadStart  time.Duration // the longest that followers sleep on after a compile, for its owner to begin the next
	StoreLimit time.Duration // for one operation, after which the store counts as hung
}

// DefaultTiming suits a busy cluster filesystem.
func DefaultTiming() Timing {
	return Timing{
		Beat:       2 * time.Second,
		Dead:       15 * time.Second,
		FirstPoll:  20 * time.Millisecond,
		LastPoll:   time.Second,
		HeadStart:  250 * time.Millisecond,
		StoreLimit: 15 * time.Second,
	}
}

// A Cache serves all the programs of one agent. Its methods, and those of its tickets, may be called at once.
type Cache struct {
	scratch string
	timing  Timing

	mutex    sync.Mutex
	remotes  map[remoteName]*remote
	tiers    map[string]*place
	flights  map[flightName]*flight
	journals map[journalName]*journal.Writer
	stalled  map[string]bool // holders that somebody has waited out
	warned   map[warning]bool
	clients  int

	tierCap, tierLimit int64 // what the disk allows, and what the settings then allow
	tierGrew           int64 // bytes since the last trim
}

type journalName struct {
	store  string
	onNode bool
}

type warning struct{ job, cause string }

// New returns a cache whose node tier is under scratch.
func New(scratch string, timing Timing) *Cache {
	return &Cache{
		scratch:  scratch,
		timing:   timing,
		remotes:  map[remoteName]*remote{},
		tiers:    map[string]*place{},
		flights:  map[flightName]*flight{},
		journals: map[journalName]*journal.Writer{},
		stalled:  map[string]bool{},
		warned:   map[warning]bool{},
	}
}

// A Program is a process that uses the cache, and what it asked for.
type Program struct {
	PID      int
	Settings config.Settings
	Labels   host.Labels
	Started  time.Time

	// Only, if not nil, holds the keys that may be loaded; nothing is then stored. `jitonce bisect` sets it.
	Only map[entry.Digest]bool
}

// A Notifier reaches a program's stderr.
type Notifier interface {
	Say(text string)
	Warn(cause, text string)
}

// OpenStore returns the store that settings name.
func OpenStore(settings config.Settings) *store.Dir {
	return store.NewDir(settings.Store, accessOf(settings))
}

func accessOf(settings config.Settings) store.Access {
	if settings.GroupStore {
		return store.Group
	}
	return store.Private
}

// RecordStart notes a program that may never compile, so that `jitonce stats --last` can say so.
func (c *Cache) RecordStart(program Program) {
	c.journal(program.Settings, true).Add(program.event(journal.Start, time.Now()))
}

func (p Program) event(kind journal.Kind, at time.Time) journal.Event {
	return journal.Event{Kind: kind, Time: at, Labels: p.Labels, PID: p.PID, Mode: string(p.Settings.Mode)}
}

func (c *Cache) journal(settings config.Settings, onNode bool) *journal.Writer {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	name := journalName{settings.Store, onNode}
	if c.journals[name] == nil {
		places := []*store.Dir{journal.OnNode(c.scratch, settings.Store)}
		if !onNode {
			places = append([]*store.Dir{OpenStore(settings)}, places...)
		}
		c.journals[name] = journal.NewWriter(places...)
	}
	return c.journals[name]
}

// FlushJournals makes what has happened visible to other nodes, waiting for each journal no longer than limit.
func (c *Cache) FlushJournals(limit time.Duration) {
	for _, writer := range valuesOf(&c.mutex, c.journals) {
		writer.Flush(limit)
	}
}

func valuesOf[K comparable, V any](mutex *sync.Mutex, m map[K]V) []V {
	mutex.Lock()
	defer mutex.Unlock()
	values := make([]V, 0, len(m))
	for _, value := range m {
		values = append(values, value)
	}
	return values
}

func (c *Cache) tierRoot() string { return filepath.Join(c.scratch, "tier") }

// tier returns the part of the node tier that the words name.
func (c *Cache) tier(words ...string) *place {
	name := fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprintf("%q", words)))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tiers[name] == nil {
		dir := store.NewNodeDir(filepath.Join(c.tierRoot(), name))
		c.tiers[name] = &place{Store: dir, dir: dir, source: "node", writable: true}
	}
	return c.tiers[name]
}

// firstTime reports whether key was absent from a set that the cache's mutex guards, and adds it.
func firstTime[K comparable](c *Cache, set map[K]bool, key K) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	seen := set[key]
	set[key] = true
	return !seen
}
