// Package sample fills stores with made-up entries and jobs, for tests. It panics on failure.
package sample

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/storetest"
)

// A Store is a real one.
type Store struct{ *store.Store }

// New makes a store under dir.
func New(dir string) Store {
	s := Store{store.Open(filepath.Join(dir, "store"), backend.Private)}
	must(s.Marks(true))
	return s
}

// Key is that of a Numba kernel. Pairs are the names and values of further parts.
func Key(name string, pairs ...string) entry.Key {
	parts := map[string]string{"function": name, entry.PartFlavour: "x86-64-v3-0a0a0a0a", entry.PartSalt: ""}
	for pair := range slices.Chunk(pairs, 2) {
		parts[pair[0]] = pair[1]
	}
	return entry.Key{Runtime: "numba", Name: name, Parts: parts}
}

// Add stores an entry whose compile took a second.
func (s Store) Add(meta entry.Meta, body []byte) entry.Ref {
	e := must(entry.Seal(meta.Digest(), meta, time.Second, bytes.NewReader(body), int64(len(body)), s.Location()))
	defer e.Close()
	return must(e.Ref, s.Put(e))
}

// Kernel stores an entry with a body of that size.
func (s Store) Kernel(name string, size int) entry.Ref {
	return s.Add(entry.Meta{Key: Key(name), Created: time.Now()}, make([]byte, size))
}

// Pack moves entries into one file.
func (s Store) Pack(refs ...entry.Ref) { must(s, s.Store.Pack(refs, 0)) }

// Event is what a job records of a key. A zero id means that there is no entry.
func Event(kind journal.Kind, job string, at time.Time, key entry.Key, id entry.ID) journal.Event {
	event := journal.Event{
		Kind: kind, Time: at, Labels: host.Labels{Job: job, Node: "node1"},
		Runtime: key.Runtime, Name: key.Name, Key: key.Digest().String(),
	}
	if id != 0 {
		event.Entry = id.String()
	}
	if kind == journal.Compile {
		event.Parts = maps.Clone(key.Parts)
	}
	return event
}

// Record writes one journal.
func (s Store) Record(events ...journal.Event) { must(s, journal.Write(s.Store, events)) }

// History lists the journals.
func (s Store) History() *journal.History { return must(journal.Open("", s.Store)) }

// Inventory lists the entries.
func (s Store) Inventory() *inventory.Inventory { return must(inventory.Take(s.Store, nil)) }

// Names returns the names of the stored kernels that pass a filter, in order.
func (s Store) Names(filter inventory.Filter) (names []string) {
	s.Inventory().Select(filter, func(_ inventory.Item, found inventory.Description) { names = append(names, found.Name) })
	slices.Sort(names)
	return names
}

// File is the path of an entry that is in a file of its own.
func (s Store) File(ref entry.Ref) string { return storetest.EntryFile(s.Store, ref) }

// MakeNewer rewrites an entry as a later format would have it: another version, and a sound checksum.
func (s Store) MakeNewer(ref entry.Ref) {
	data := must(os.ReadFile(s.File(ref)))
	data[8]++
	end := len(data) - 8
	binary.LittleEndian.PutUint64(data[end:], xxhash.Sum64(data[:end]))
	must(s, os.WriteFile(s.File(ref), data, 0o600))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
