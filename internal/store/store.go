// Package store keeps entries, and the leases that say who is compiling one. It writes format 1, which
// docs/store-format.md describes, over any backend.Backend. No other package knows a name inside a store.
//
// A job uses a store in this order:
//
//  1. Marks (marks.go) checks that the store can be trusted. It returns the epoch and the revoked entries,
//     which tell a node whether its own copies are still good.
//  2. LookupPacked (entries.go) finds a key in the index of the packs, which is kept in memory (packindex.go).
//     Failing that, Lookup lists the key's folder. That one listing shows its entries, its lease and its hints.
//  3. On a hit, Load returns a verified copy of the entry.
//  4. On a miss, Claim (lease.go) wins the lease. The holder calls Beat while it compiles, then Put and Release.
//     Other nodes repeat Lookup meanwhile.
//  5. Now and then, Pack (packing.go) gathers the entries that the job used into one file, for the next node to fetch.
//     Like gc, that is a chore (chores.go), which the next agent finishes if this one is killed.
//
// The commands that manage a store use Walk, Remove and the lists of other files in files.go.
//
// Correctness rests on one rule: a name is never given new contents, and an entry carries its key and a checksum.
// So any file may be deleted, damaged or cached at any time, and the only cost is a compile. Leases only save work.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// A Store may be used by any number of goroutines, processes and nodes at once. Any call may be repeated after
// a failure. Its methods take no context, because a caller must not cut one short: a lease has to be released even
// if its program has gone. To bound their time, give New a backend that is wrapped by package guard.
type Store struct {
	backend backend.Backend
	packs   *packIndex
	chores  *choreList
}

// Errors that callers act on.
var (
	ErrHeld      = errors.New("somebody else holds the lease")
	ErrUntrusted = backend.ErrUntrusted
)

// New touches nothing: the store need not exist yet.
func New(b backend.Backend) *Store {
	s := &Store{backend: b, chores: &choreList{}}
	s.packs = &packIndex{store: s, discarded: map[entry.Ref]bool{}}
	return s
}

// Through returns the same store over another wrapping of its backend. The two share their index of the packs.
func (s *Store) Through(b backend.Backend) *Store { return &Store{b, s.packs, s.chores} }

// Location is what the user called the store.
func (s *Store) Location() string { return s.backend.Location() }

var background = context.Background()

func (s *Store) list(folder, prefix string) ([]string, error) {
	return s.backend.List(background, folder, prefix)
}

func (s *Store) mark(name string) error { return s.backend.Mark(background, name, "") }

func (s *Store) save(name string, data []byte) error {
	return s.backend.Save(background, name, bytes.NewReader(data), int64(len(data)), false)
}

func (s *Store) open(name string, offset, length int64) (io.ReadCloser, int64, error) {
	r, size, err := s.backend.Open(background, name, offset, length)
	if errors.Is(err, backend.ErrNotAFile) {
		err = fmt.Errorf("%w: %w", entry.ErrDamaged, err)
	}
	return r, size, err
}

func (s *Store) remove(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, s.backend.Remove(background, name))
	}
	return err
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// A file server answers this many requests about as quickly as one.
const atOnce = 8

// inParallel calls work for each number below count, and returns the first error of each goroutine.
func inParallel(count int, work func(i int) error) error {
	var failures [atOnce]error
	var next atomic.Int64
	var group sync.WaitGroup
	for worker := range min(count, atOnce) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := work(i); failures[worker] == nil {
					failures[worker] = err
				}
			}
		})
	}
	group.Wait()
	return errors.Join(failures[:]...)
}
