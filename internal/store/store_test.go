package store_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEntry(t *testing.T, name string) *entry.Entry {
	key, body := entry.Key{Runtime: "test", Name: name, Parts: map[string]string{"source": name}}, bytes.Repeat([]byte(name+";"), 100)
	e, err := entry.Seal(key.Digest(), entry.Meta{Key: key}, time.Second, bytes.NewReader(body), int64(len(body)), "")
	must(t, err)
	return e
}

func newStore(t *testing.T) *store.Store {
	s := store.Open(filepath.Join(t.TempDir(), "store"), backend.Private)
	_, err := s.Marks(true)
	must(t, err)
	return s
}

func otherNode(s *store.Store) *store.Store { return store.Open(s.Location(), backend.Private) }

func intercept(t *testing.T, with func(operation, path string, perform func() error) error) {
	dir.Intercept = with
	t.Cleanup(func() { dir.Intercept = nil })
}

func glob(s *store.Store, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(s.Location(), "v1", pattern))
	return paths
}

func lookup(t *testing.T, s *store.Store, e *entry.Entry) store.State {
	t.Helper()
	state, err := s.Lookup(e.Key)
	must(t, err)
	return state
}

// holds checks that a lookup finds each entry, with its bytes.
func holds(t *testing.T, s *store.Store, entries ...*entry.Entry) {
	t.Helper()
	for _, e := range entries {
		if !slices.Contains(lookup(t, s, e).Entries, e.Ref) {
			t.Fatalf("the store does not offer %v", e.Ref)
		}
		loaded, err := s.Load(e.Ref, "")
		must(t, err)
		got, _ := io.ReadAll(loaded.Bytes())
		if want, _ := io.ReadAll(e.Bytes()); !bytes.Equal(got, want) {
			t.Fatalf("%v came back changed", e.Ref)
		}
	}
}

func lacks(t *testing.T, s *store.Store, e *entry.Entry) {
	t.Helper()
	if slices.Contains(lookup(t, s, e).Entries, e.Ref) {
		t.Fatalf("the store offers %v", e.Ref)
	}
}

func TestEntriesComeNewestFirstAndGo(t *testing.T) {
	here, first, second := newStore(t), newEntry(t, "k"), newEntry(t, "k")
	there := otherNode(here)
	lacks(t, there, first)
	must(t, errors.Join(here.Put(first), here.Put(first), here.Put(second)))
	holds(t, there, first, second)
	if refs := lookup(t, there, first).Entries; len(refs) != 2 || refs[0].ID < refs[1].ID {
		t.Fatalf("want two, newest first: %v", refs)
	}
	must(t, errors.Join(there.Discard(first.Ref), there.Discard(first.Ref)))
	lacks(t, here, first)
	if _, err := there.Load(first.Ref, ""); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("opening what has gone: %v", err)
	}
}

func TestMarksShowTheEpochAndWhatIsRevoked(t *testing.T) {
	s, bad := newStore(t), newEntry(t, "k").Ref
	before, err := s.Marks(false)
	must(t, errors.Join(err, s.Revoke(bad), s.Revoke(bad), s.NewEpoch()))
	after, err := otherNode(s).Marks(false)
	if err != nil || !after.Revoked[bad] || after.Epoch == before.Epoch || len(glob(s, "marks/*")) != 2 {
		t.Fatal(before, after, err)
	}
}

func TestAWaiterSeesBeatsOrphansAndReleases(t *testing.T) {
	here, e := newStore(t), newEntry(t, "k")
	there := otherNode(here)
	lease, err := here.Claim(e.Key, 0, "first")
	must(t, errors.Join(err, lease.Beat(nil)))
	if _, err := there.Claim(e.Key, 0, "second"); !errors.Is(err, store.ErrHeld) {
		t.Fatal(err)
	}
	before := lookup(t, there, e).Lease
	must(t, lease.Beat([]string{"aaaaaaaa", "bbbbbbbb"}))
	after := lookup(t, there, e).Lease
	if after.Holder != "first" || after.Pulse == before.Pulse || after.Orphaned || len(after.WaitsFor) != 2 {
		t.Fatalf("%+v, then %+v", before, after)
	}
	if must(t, lease.Orphan()); !lookup(t, there, e).Lease.Orphaned {
		t.Fatal("the lease is not shown as orphaned")
	}
	heir, err := there.Claim(e.Key, 1, "second")
	must(t, err)
	if state := lookup(t, here, e).Lease; state.Generation != 1 || state.Orphaned {
		t.Fatalf("after a takeover: %+v", state)
	}
	if must(t, heir.Release()); glob(here, "objects/*/*") != nil {
		t.Fatal(glob(here, "objects/*/*"))
	}
}

func TestHintsLieBesideEntriesUntilTheyAreRemoved(t *testing.T) {
	s, e := newStore(t), newEntry(t, "k")
	must(t, errors.Join(s.MarkUnstorable(e.Key), s.WriteRecord(e.Key, []byte("old")), s.WriteRecord(e.Key, []byte("new")), s.Put(e)))
	if !lookup(t, s, e).Unstorable || string(otherNode(s).ReadRecord(e.Key)) != "new" || len(glob(s, "objects/*/*")) != 3 || len(walk(t, s)) != 1 {
		t.Fatal(glob(s, "objects/*/*"))
	}
	if must(t, s.RemoveHints()); lookup(t, s, e).Unstorable || s.ReadRecord(e.Key) != nil {
		t.Fatal(glob(s, "objects/*/*"))
	}
	holds(t, s, e)
}

func TestFilesOfOthersAreNeitherEntriesNorHintsNorLeftovers(t *testing.T) {
	s := newStore(t)
	fill(t, s, "k", 1, false)
	for _, folder := range append(glob(s, "objects/*"), glob(s, "packs")...) {
		for _, name := range []string{"notes.entry", "my.tmp", "a.0.lease", "a.unstorable", "a.record", "thesis.pack", "thesis.pack.0000000000000000.tmp"} {
			must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		}
	}
	shards, _ := s.Shards()
	found, err := s.Survey(shards, nil)
	others, _ := s.OtherLeftovers()
	hints, leftovers := found.Hints, append(found.Leftovers, others...)
	if damaged, _ := s.DamagedPacks(); err != nil || len(walk(t, s)) != 1 || len(hints)+len(leftovers)+len(damaged) > 0 {
		t.Fatal(walk(t, s), hints, leftovers, damaged, err)
	}
}
