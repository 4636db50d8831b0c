// Package cache answers a request for a key with its entry, or else with the duty to compile it.
//
// An agent has one Cache, and a Session for each connection. Session.Get (get.go) returns a Ticket, in this order:
//
//  1. It adds the CPU flavour and the salt to the key.
//  2. It looks in the node tier (package tiers). A warm hit ends here.
//  3. It enters the key's flight (package flight). All but the first to ask sleep, and then go back to step 2.
//  4. That leader looks in the stores, and copies what it finds to the node tier for its followers.
//  5. If there is nothing, the leader tries for the key's lease (package lease). The winner among all nodes compiles,
//     and the losers poll the store until its entry appears.
//
// The program then settles the ticket (ticket.go): a hit by Loaded, and a compile by Put, which publishes the entry,
// releases the lease and wakes the followers. Each settled ticket is one event in the journal. Uploading, packing
// and trimming are left to the background and to the agent's upkeep.
//
// Each of the three packages has its own lock, and none of them calls another. Nothing here fails a request:
// when a store breaks, hangs or fills, the answer is "compile it yourself", with one warning.
package cache

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/cache/lease"
	"github.com/jitonce/jitonce/internal/cache/tiers"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Timing holds the cache's intervals, so that a test with real processes can shrink them.
type Timing struct {
	lease.Timing
	HeadStart  time.Duration // the longest that followers are held after a compile; see flight.Flight.Land
	StoreLimit time.Duration // for one call to a store, after which the store counts as hung
}

// DefaultTiming suits a busy cluster filesystem.
func DefaultTiming() Timing {
	return Timing{
		Timing:     lease.Timing{Beat: 2 * time.Second, Dead: 15 * time.Second, FirstPoll: 20 * time.Millisecond, LastPoll: time.Second},
		HeadStart:  250 * time.Millisecond,
		StoreLimit: 15 * time.Second,
	}
}

// A Cache serves all the programs of one agent. Its sessions may be used at the same time.
type Cache struct {
	scratch  string
	flavour  string
	backends tiers.Backends

	flights *flight.Table
	leases  *lease.Keeper
	node    *tiers.Node

	mutex    sync.Mutex
	journals map[journalName]*journal.Writer
	warned   map[warning]bool
}

type journalName struct {
	about string       // the location of the store that the events are about
	in    *store.Store // that store, or nil for a journal that stays on the node
}

type warning struct{ job, cause string }

// New returns a cache whose node tier is under scratch.
func New(scratch string, timing Timing) *Cache { return newOn(store.BackendAt, scratch, timing) }

func newOn(backends tiers.Backends, scratch string, timing Timing) *Cache {
	return &Cache{
		scratch: scratch, flavour: host.Flavour(), backends: backends,
		flights:  flight.NewTable(timing.HeadStart),
		leases:   lease.NewKeeper(timing.Timing),
		node:     tiers.NewNode(scratch, timing.StoreLimit, backends),
		journals: map[journalName]*journal.Writer{},
		warned:   map[warning]bool{},
	}
}

// OpenStore returns the store that settings name, for a command that manages it.
func OpenStore(settings config.Settings) *store.Store {
	return store.Open(settings.WithPassword(settings.Store), tiers.AccessOf(settings))
}

// OpenReadStore is OpenStore for one of the read stores.
func OpenReadStore(location string, settings config.Settings) *store.Store {
	return store.Open(settings.WithPassword(location), tiers.ReadAccessOf(settings))
}

// Tiers gives the agent's upkeep the work that no program should wait for.
func (c *Cache) Tiers() *tiers.Node { return c.node }

// RecordStart notes a program that may never compile, so that `jitonce stats --last` can say so.
func (c *Cache) RecordStart(program Program) {
	c.journal(journalName{about: program.Settings.Store}).Add(program.event(journal.Start, time.Now()))
}

func (c *Cache) journal(name journalName) *journal.Writer {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.journals[name] == nil {
		places := []*store.Store{store.New(c.backends(journal.NodeLocation(c.scratch, name.about), backend.Node))}
		if name.in != nil {
			places = slices.Insert(places, 0, name.in)
		}
		c.journals[name] = journal.NewWriter(places...)
	}
	return c.journals[name]
}

func (c *Cache) allJournals() []*journal.Writer {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Collect(maps.Values(c.journals))
}

// FlushJournals makes what has happened visible to other nodes, waiting for each journal no longer than limit.
func (c *Cache) FlushJournals(limit time.Duration) {
	for _, writer := range c.allJournals() {
		writer.Flush(limit)
	}
}
