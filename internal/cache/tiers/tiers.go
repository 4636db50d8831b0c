// Package tiers finds and keeps entries in the places where they can be. In the order in which it looks, those are:
//
//   - the node's copies of what the stores hold;
//   - the node's unpublished entries, which a job compiled but could not or must not write to the store;
//   - the read stores, which belong to a site or a project;
//   - the store.
//
// The first two are stores on the node's own disk, and together they are the node tier. Nothing here waits for a peer.
package tiers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// Backends opens the storage at a location. It is store.BackendAt, except in tests.
type Backends func(location string, access backend.Access) backend.Backend

// A Node holds what all the programs of one agent know of the stores.
type Node struct {
	scratch    string
	storeLimit time.Duration
	backends   Backends
	uploader   chan struct{} // holds an item while entries are uploaded; a test's fake clock would stop at a mutex
	loaded     entry.Pool

	mutex    sync.Mutex // never held across a call to a store
	local    map[string]*store.Store
	shared   map[sharedName]*sharedStore
	revoked  map[entry.Ref]bool     // by any store's marks, or by this agent
	stranded map[string][]entry.Ref // by store; see strand
	retrying map[string]Options     // by store, while retryStranded has a timer for it
	// The stores that have refused an upload. Their stranded entries wait until queueStranded tries again.
	// Programs go on writing to them, since an entry that is over a quota says nothing about smaller ones.
	uploadFailed map[string]bool
	chores
}

// NewNode keeps the node tier under scratch, and avoids a shared store for a while if a call takes longer than storeLimit.
func NewNode(scratch string, storeLimit time.Duration, backends Backends) *Node {
	return &Node{
		scratch: scratch, storeLimit: storeLimit, backends: backends, uploader: make(chan struct{}, 1), chores: newChores(),
		local: map[string]*store.Store{}, shared: map[sharedName]*sharedStore{}, revoked: map[entry.Ref]bool{},
		stranded: map[string][]entry.Ref{}, retrying: map[string]Options{}, uploadFailed: map[string]bool{},
	}
}

func (n *Node) locked(work func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	work()
}

func (n *Node) isRevoked(ref entry.Ref) (revoked bool) {
	n.locked(func() { revoked = n.revoked[ref] })
	return revoked
}

// A Tier is one of the places where a program looks.
type Tier struct {
	*store.Store
	name     string       // for the journal and for messages: node, store or read store
	shared   *sharedStore // nil on the node
	writable bool
}

func (n *Node) tierFolder() string { return filepath.Join(n.scratch, "tier") }

// localTier returns the part of the node tier that the words name.
func (n *Node) localTier(words ...string) *Tier {
	location := filepath.Join(n.tierFolder(), fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprintf("%q", words))))
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.local[location] == nil {
		n.local[location] = store.New(n.backends(location, backend.Node))
	}
	return &Tier{Store: n.local[location], name: "node", writable: true}
}

// A sharedStore is a store or a read store. Unlike the node's own disk, it may hang.
type sharedStore struct {
	*store.Store
	guard *guard.Guard
	loads chan struct{} // has an item for each entry that is being read, since each takes descriptors
	// unguarded is for journals and upkeep. No program waits for those, and they sync files, which can be slow
	// on a healthy server. So they have no short time limit, and cannot make the store count as hung.
	unguarded *store.Store
	usage     // guarded by the node's mutex
	recipes   recipeWriter

	readingMarks sync.Mutex
	latest       cachedMarks
}

type sharedName struct {
	location string // with its password
	access   backend.Access
	limit    time.Duration // so that one program's short limit does not make the store count as hung for the others
}

const maxLoads = 32

func (n *Node) sharedStore(location string, access backend.Access, limit time.Duration) *sharedStore {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	name := sharedName{location, access, limit}
	if n.shared[name] == nil {
		storage := n.backends(location, access)
		guarded := guard.New(storage, limit)
		if storeurl.Is(location) {
			guarded = guard.NewImpatient(storage, limit)
		}
		s := store.New(guarded)
		n.shared[name] = &sharedStore{
			Store: s, guard: guarded, loads: make(chan struct{}, maxLoads), usage: newUsage(),
			unguarded: s.Through(store.Unhurried(storage)),
		}
	}
	return n.shared[name]
}

// cachedMarks is the result of one read of a store's marks.
type cachedMarks struct {
	epoch  string
	err    error
	job    string
	create bool
	at     time.Time
}

// usable is true of a missing store too, since another node may be about to make it.
func (m cachedMarks) usable() bool {
	return m.err == nil || (!m.create && errors.Is(m.err, fs.ErrNotExist))
}

// readMarks runs for each program that has just begun. The ranks of a job that begin together share one read.
// vet is a further check of a store that has passed its own.
func (n *Node) readMarks(s *sharedStore, job string, create bool, vet func() error) cachedMarks {
	s.readingMarks.Lock()
	defer s.readingMarks.Unlock()
	if s.latest.job != job || time.Since(s.latest.at) >= time.Second || (create && !s.latest.create) {
		marks, err := s.Marks(create)
		if err == nil {
			err = vet()
		}
		if err == nil {
			n.locked(func() { maps.Copy(n.revoked, marks.Revoked) })
		}
		s.latest = cachedMarks{marks.Epoch, err, job, create, time.Now()}
	}
	return s.latest
}
