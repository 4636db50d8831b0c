// Package storetest holds the suite that every store passes, and entries to try a store with.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// Entry is a new compile of the kernel called name, whose body is Body(name).
func Entry(t testing.TB, name string) *entry.Entry {
	t.Helper()
	key, body := entry.Key{Runtime: "test", Name: name, Parts: map[string]string{"source": name}}, Body(name)
	e, err := entry.Seal(key.Digest(), entry.Meta{Key: key}, time.Second, bytes.NewReader(body), int64(len(body)), "")
	Must(t, err)
	return e
}

// Body is what the kernel called name compiles to.
func Body(name string) []byte { return bytes.Repeat([]byte(name+";"), 100) }

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Holds checks that a lookup finds e, with its bytes.
func Holds(t testing.TB, s store.Store, e *entry.Entry) {
	t.Helper()
	if object := (store.Object{Ref: e.Ref}); !slices.Contains(look(t, s, e).Objects, object) {
		t.Fatalf("the store does not offer %v", e.Ref)
	}
	loaded, err := store.Load(s, store.Object{Ref: e.Ref}, "")
	Must(t, err)
	got, _ := io.ReadAll(loaded.Bytes())
	if want, _ := io.ReadAll(e.Bytes()); !bytes.Equal(got, want) {
		t.Fatalf("%v came back changed", e.Ref)
	}
}

// Lacks checks that a lookup does not find e.
func Lacks(t testing.TB, s store.Store, e *entry.Entry) {
	t.Helper()
	if slices.Contains(look(t, s, e).Objects, store.Object{Ref: e.Ref}) {
		t.Fatalf("the store offers %v", e.Ref)
	}
}

func look(t testing.TB, s store.Store, e *entry.Entry) store.State {
	t.Helper()
	state, err := s.Look(e.Key)
	Must(t, err)
	return state
}

// Run tests a kind of store. Each call of fresh returns one new store that does not exist yet, as two nodes see it.
func Run(t *testing.T, fresh func(*testing.T) (here, there store.Store)) {
	for name, test := range map[string]func(*testing.T, store.Store, store.Store){
		"only a writer creates it":                  creation,
		"an entry shows where it was just missing":  publishing,
		"an entry that is set aside is marked":      settingAside,
		"one claimant wins each generation":         claiming,
		"a waiter sees beats, orphans and releases": leasing,
	} {
		t.Run(name, func(t *testing.T) {
			here, there := fresh(t)
			test(t, here, there)
		})
	}
}

func creation(t *testing.T, here, there store.Store) {
	if _, err := there.Marks(false); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before it exists: %v", err)
	}
	made, err := here.Marks(true)
	Must(t, err)
	if seen, err := there.Marks(false); err != nil || made.Epoch == "" || seen.Epoch != made.Epoch {
		t.Fatalf("made %q, but saw %q, %v", made.Epoch, seen.Epoch, err)
	}
}

func publishing(t *testing.T, here, there store.Store) {
	first, second := Entry(t, "k"), Entry(t, "k")
	Lacks(t, there, first)
	Must(t, errors.Join(here.Put(first), here.Put(first), here.Put(second)))
	Holds(t, there, first)
	Holds(t, there, second)
	if objects := look(t, there, first).Objects; len(objects) != 2 || objects[0].ID < objects[1].ID {
		t.Fatalf("want two, newest first: %v", objects)
	}
	gone := store.Object{Ref: first.Ref}
	Must(t, errors.Join(there.Discard(gone), there.Discard(gone)))
	Lacks(t, here, first)
	if _, _, err := there.Open(gone); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("opening what has gone: %v", err)
	}
}

func settingAside(t *testing.T, here, there store.Store) {
	bad := Entry(t, "k").Ref
	_, err := there.Marks(true)
	Must(t, errors.Join(err, here.SetAside(bad), here.SetAside(bad)))
	if marks, err := there.Marks(false); err != nil || !marks.Aside[bad] || len(marks.Aside) != 1 {
		t.Fatal(marks, err)
	}
}

func claiming(t *testing.T, here, there store.Store) {
	key := Entry(t, "k").Key
	for generation := range 50 {
		var winners atomic.Int32
		var group sync.WaitGroup
		for _, s := range []store.Store{here, there, here, there} {
			group.Go(func() {
				if _, err := s.Claim(key, generation, "holder"); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, store.ErrHeld) {
					t.Error(err)
				}
			})
		}
		if group.Wait(); winners.Load() != 1 {
			t.Fatalf("%d won generation %d", winners.Load(), generation)
		}
	}
}

func leasing(t *testing.T, here, there store.Store) {
	e := Entry(t, "k")
	lease, err := here.Claim(e.Key, 0, "first")
	Must(t, errors.Join(err, lease.Beat(nil)))
	before := look(t, there, e).Lease
	Must(t, lease.Beat([]string{"aaaaaaaa", "bbbbbbbb"}))
	after := look(t, there, e).Lease
	if after.Holder != "first" || after.Pulse == before.Pulse || after.Orphaned || len(after.WaitsFor) != 2 {
		t.Fatalf("%+v, then %+v", before, after)
	}
	if Must(t, lease.Orphan()); !look(t, there, e).Lease.Orphaned {
		t.Fatal("the lease is not shown as orphaned")
	}
	heir, err := there.Claim(e.Key, 1, "second")
	Must(t, err)
	if state := look(t, here, e).Lease; state.Generation != 1 || state.Orphaned {
		t.Fatalf("after a takeover: %+v", state)
	}
	if Must(t, heir.Release()); look(t, here, e).Lease != nil {
		t.Fatal("a lease is left")
	}
}
