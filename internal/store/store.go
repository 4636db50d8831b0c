// Package store keeps entries, and the leases that say who is compiling one.
package store

import (
	"errors"
	"io"

	"github.com/jitonce/jitonce/internal/entry"
)

// A Store is what the cache needs of shared storage. Any number of goroutines, processes and nodes may
// call it at once, and any call may be repeated after a failure. Leases only save work: a Store should
// give a generation to one claimant, and nothing breaks when it gives it to two.
type Store interface {
	// Marks checks that the store can be trusted, and returns what invalidates copies of its entries.
	// With create, it makes the store if there is none; without, the error is then fs.ErrNotExist.
	Marks(create bool) (Marks, error)
	// Recall returns those of a key's objects, newest first, that it knows of without asking its server each time.
	Recall(key entry.Digest) []Object
	// Look reports on a key as it is now, never from a cache of "not found".
	Look(key entry.Digest) (State, error)
	// Open returns the bytes of an object, unverified. One that has gone gives fs.ErrNotExist.
	Open(object Object) (io.ReadCloser, int64, error)
	// Put publishes an entry whole or not at all.
	Put(e *entry.Entry) error
	// Discard quickly stops offering an object to this caller, and to all in time. One that has gone is no error.
	Discard(object Object) error
	// SetAside marks one compile as never to be loaded again, from here or from any copy.
	SetAside(ref entry.Ref) error
	// Claim takes a generation of a key's lease, or returns ErrHeld.
	Claim(key entry.Digest, generation int, holder string) (Lease, error)
}

// Errors that callers act on.
var (
	ErrHeld      = errors.New("somebody else holds the lease")
	ErrUntrusted = errors.New("a stranger could write to it")
)

// An Object is an entry at its place in a store.
type Object struct {
	entry.Ref
}

// State is what a store has for one key.
type State struct {
	Objects    []Object // newest first
	Lease      *LeaseState
	Unstorable bool
}

// LeaseState is the latest generation of a lease.
type LeaseState struct {
	Generation int
	Holder     string
	Pulse      string   // changes while the holder lives
	Orphaned   bool     // the holder's process has died
	WaitsFor   []string // short keys that the holder waits for, directly or through other holders
}

// A Lease is a claim to compile. Only one goroutine may use it at a time.
type Lease interface {
	// Beat shows that the holder lives, and what it waits for.
	Beat(waitsFor []string) error
	// Orphan invites one waiter to take over.
	Orphan() error
	// Release ends the lease. Waiters that then find no entry all compile for themselves.
	Release() error
}

// MaxWaitsFor bounds the keys that a beat can carry.
const MaxWaitsFor = 10

// ShortKey is how a key appears in WaitsFor. A collision costs one compile.
func ShortKey(key entry.Digest) string { return key.String()[:8] }

// Marks invalidate the copies that nodes keep.
type Marks struct {
	Epoch string // copies made under another epoch are void
	Aside map[entry.Ref]bool
}
