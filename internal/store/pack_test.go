package store_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
)

func fill(t *testing.T, s *store.Store, job string, count int, packed bool) (entries []*entry.Entry) {
	for i := range count {
		entries = append(entries, newEntry(t, fmt.Sprint(job, i)))
		must(t, s.Put(entries[i]))
	}
	if packed {
		must(t, pack(s, entries))
	}
	return entries
}

func pack(s *store.Store, entries []*entry.Entry) error {
	var refs []entry.Ref
	for _, e := range entries {
		refs = append(refs, e.Ref)
	}
	return s.Pack(refs, 0)
}

type item struct {
	entry.Ref
	size, stored int64
}

func walk(t *testing.T, s *store.Store) (items []item) {
	must(t, s.Walk(func(ref entry.Ref, size int64, stored time.Time) {
		items = append(items, item{ref, size, stored.UnixNano()})
	}))
	return items
}

func TestPackingChangesNothingButTheNumberOfFiles(t *testing.T) {
	s := newStore(t)
	entries := fill(t, s, "k", 50, false)
	reader, before := otherNode(s), walk(t, s)
	holds(t, reader, entries[:1]...)
	must(t, pack(s, entries))
	if loose, packs := glob(s, "objects/*/*"), glob(s, "packs/*"); len(loose) != 0 || len(packs) != 1 {
		t.Fatal(loose, packs)
	}
	if _, err := reader.Load(entries[1].Ref, ""); err != nil {
		t.Fatalf("an entry that was listed before it moved: %v", err)
	}
	holds(t, reader, entries...)
	after := walk(t, s)
	for _, item := range before {
		if !slices.Contains(after, item) || len(after) != len(before) {
			t.Fatalf("%v changed", item)
		}
	}
}

func TestTheHeirOfADeadLeaseFindsAnEntryThatWasPackedMeanwhile(t *testing.T) {
	s := newStore(t)
	entries, heir := fill(t, s, "k", 5, false), otherNode(s)
	holds(t, heir, entries...)
	_, err := s.Claim(entries[0].Key, 0, "dead")
	must(t, errors.Join(err, pack(s, entries)))
	_, err = heir.Claim(entries[0].Key, 1, "heir")
	must(t, err)
	holds(t, heir, entries[0])
}

func TestAJobOpensFewFilesHoweverManyPacksThereAre(t *testing.T) {
	s := newStore(t)
	var used []*entry.Entry
	for job := range 30 {
		if entries := fill(t, s, fmt.Sprint(job, "-"), 10, true); job%3 == 0 {
			used = append(used, entries[:5]...)
		}
	}
	used = append(used, fill(t, s, "new", 2, false)...)
	must(t, pack(s, used))

	opens, reader := 0, otherNode(s)
	intercept(t, func(operation, _ string, perform func() error) error {
		if operation == "open" {
			opens++
		}
		return perform()
	})
	for _, e := range used {
		_, err := reader.Load(reader.LookupPacked(e.Key)[0], "")
		must(t, err)
	}
	if dir.Intercept = nil; opens != 3 { // the list of packs, the catalog and one pack
		t.Fatalf("%d opens", opens)
	}
	if count := len(walk(t, s)); count != 302 {
		t.Fatalf("%d entries are left", count)
	}
}

func TestAPackingThatStopsAtAnyStepLosesNothing(t *testing.T) {
	for last, finished := int32(0), false; !finished; last++ {
		s := newStore(t)
		entries := slices.Concat(fill(t, s, "a", 4, true), fill(t, s, "b", 4, true), fill(t, s, "c", 4, true), fill(t, s, "d", 2, false))
		var steps atomic.Int32
		intercept(t, func(_, _ string, perform func() error) error {
			if steps.Add(1) > last {
				return unix.EIO
			}
			return perform()
		})
		_ = pack(otherNode(s), entries)
		dir.Intercept, finished = nil, steps.Load() <= last
		holds(t, otherNode(s), entries...)
		if count := len(walk(t, s)); count != len(entries) || (finished && len(glob(s, "packs/*")) != 1) {
			t.Fatalf("after %d steps: %d entries in %v", last, count, glob(s, "packs/*"))
		}
	}
}

func TestRemovingTakesAnEntryOutOfItsPack(t *testing.T) {
	s := newStore(t)
	entries := fill(t, s, "k", 10, true)
	reader := otherNode(s)
	holds(t, reader, entries...)
	must(t, s.Remove(entries[0].Ref))
	_, err := reader.Marks(false) // as each new job does
	must(t, err)
	lacks(t, reader, entries[0])
	holds(t, reader, entries[1:]...)
	for _, item := range walk(t, s) {
		must(t, s.Remove(item.Ref))
	}
	if left := glob(s, "packs/*"); left != nil {
		t.Fatal(left)
	}
}

func TestRemovingFreesRoomOnAFullDisk(t *testing.T) {
	s := newStore(t)
	entries := fill(t, s, "k", 10, true)
	intercept(t, func(operation, _ string, perform func() error) error {
		if operation == "write" {
			return unix.EDQUOT
		}
		return perform()
	})
	must(t, s.Remove(entries[0].Ref))
	lacks(t, otherNode(s), entries[0])
}

func TestADamagedPackGivesNoWrongEntryAndIsMended(t *testing.T) {
	for name, c := range map[string]struct {
		damage    func([]byte) []byte
		survivors int
	}{
		"emptied":       {func([]byte) []byte { return nil }, 0},
		"index altered": {func(data []byte) []byte { data[30]++; return data }, 0},
		"entry altered": {func(data []byte) []byte { data[len(data)-20]++; return data }, 9},
		"cut short":     {func(data []byte) []byte { return data[:len(data)-700] }, 8},
	} {
		s := newStore(t)
		entries := fill(t, s, "k", 10, true)
		path := glob(s, "packs/*")[0]
		data, _ := os.ReadFile(path)
		must(t, os.WriteFile(path, c.damage(data), 0o600))

		reader := otherNode(s)
		for _, ref := range reader.LookupPacked(entries[9].Key) {
			if _, err := reader.Load(ref, ""); !errors.Is(err, entry.ErrDamaged) {
				t.Fatalf("%s: %v", name, err)
			}
			must(t, reader.Discard(ref))
		}
		if !reader.HasDiscarded() {
			t.Fatalf("%s: nothing was noticed", name)
		}
		must(t, pack(reader, nil))
		holds(t, otherNode(s), entries[:c.survivors]...)
		if count := len(walk(t, s)); count != c.survivors || slices.Contains(glob(s, "packs/*"), path) {
			t.Fatalf("%s: %d entries in %v", name, count, glob(s, "packs/*"))
		}
	}
}

func TestAStaleOrDamagedCatalogOnlyCostsTime(t *testing.T) {
	s := newStore(t)
	entries := slices.Concat(fill(t, s, "a", 4, true), fill(t, s, "b", 4, true))
	stale, _ := os.ReadFile(glob(s, "packs/*.catalog")[0])
	entries = append(entries, fill(t, s, "c", 4, true)...)
	must(t, s.Remove(entries[0].Ref))
	for _, content := range []string{string(stale), string(stale[:300]), "", strings.Repeat("x", 999)} {
		must(t, os.WriteFile(glob(s, "packs/*.catalog")[0], []byte(content), 0o600))
		lacks(t, otherNode(s), entries[0])
		holds(t, otherNode(s), entries[1:]...)
	}
}

func TestAReadFollowsAnEntryWhosePackIsReplacedMeanwhile(t *testing.T) {
	s := newStore(t)
	entries, calls := fill(t, s, "k", 5, true), 0
	must(t, s.Read(entries[1].Ref, func(r io.Reader, size int64) error {
		if calls++; calls == 1 {
			must(t, s.Remove(entries[0].Ref))
		}
		_, err := entry.Verify(r, size)
		return err
	}))
}
