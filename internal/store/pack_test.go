package store_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/storetest"
)

func fill(t *testing.T, d *store.Dir, job string, count int, packed bool) (entries []*entry.Entry) {
	for i := range count {
		entries = append(entries, storetest.Entry(t, fmt.Sprint(job, i)))
		must(t, d.Put(entries[i]))
	}
	if packed {
		must(t, pack(d, entries))
	}
	return entries
}

func pack(d *store.Dir, entries []*entry.Entry) error {
	var refs []entry.Ref
	for _, e := range entries {
		refs = append(refs, e.Ref)
	}
	plan, err := d.PlanPacking(refs, 0)
	if plan == nil {
		return err
	}
	return plan.Run()
}

func walk(t *testing.T, d *store.Dir) (items []store.Item) {
	must(t, d.Walk(func(item store.Item) error { items = append(items, item); return nil }))
	return items
}

func otherNode(d *store.Dir) *store.Dir { return store.NewDir(d.Root(), store.Private) }

func holdsAll(t *testing.T, d *store.Dir, entries []*entry.Entry) {
	t.Helper()
	for _, e := range entries {
		storetest.Holds(t, d, e)
	}
}

func TestPackingChangesNothingButTheNumberOfFiles(t *testing.T) {
	d := newStore(t, store.Private)
	entries := fill(t, d, "k", 50, false)
	reader, before := otherNode(d), walk(t, d)
	holdsAll(t, reader, entries[:1])
	must(t, pack(d, entries))
	if loose, packs := glob(d, "objects/*/*"), glob(d, "packs/*"); len(loose) != 0 || len(packs) != 1 {
		t.Fatal(loose, packs)
	}
	if _, err := store.Load(reader, store.Object{Ref: entries[1].Ref}, ""); err != nil {
		t.Fatalf("an entry that was listed before it moved: %v", err)
	}
	holdsAll(t, reader, entries)
	after := walk(t, d)
	for _, item := range before {
		same := func(i store.Item) bool {
			return i.Ref == item.Ref && i.Size == item.Size && i.Modified.Equal(item.Modified)
		}
		if !slices.ContainsFunc(after, same) || len(after) != len(before) {
			t.Fatalf("%v changed", item)
		}
	}
}

func TestTheHeirOfADeadLeaseFindsAnEntryThatWasPackedMeanwhile(t *testing.T) {
	d := newStore(t, store.Private)
	entries, heir := fill(t, d, "k", 5, false), otherNode(d)
	holdsAll(t, heir, entries)
	_, err := d.Claim(entries[0].Key, 0, "dead")
	must(t, errors.Join(err, pack(d, entries)))
	_, err = heir.Claim(entries[0].Key, 1, "heir")
	must(t, err)
	storetest.Holds(t, heir, entries[0])
}

func TestAJobOpensFewFilesHoweverManyPacksThereAre(t *testing.T) {
	d := newStore(t, store.Private)
	var used []*entry.Entry
	for job := range 30 {
		if entries := fill(t, d, fmt.Sprint(job, "-"), 10, true); job%3 == 0 {
			used = append(used, entries[:5]...)
		}
	}
	used = append(used, fill(t, d, "new", 2, false)...)
	must(t, pack(d, used))

	opens, reader := 0, otherNode(d)
	intercept(t, func(operation, _ string, perform func() error) error {
		if operation == "open" {
			opens++
		}
		return perform()
	})
	for _, e := range used {
		_, err := store.Load(reader, reader.Recall(e.Key)[0], "")
		must(t, err)
	}
	if opens != 3 { // the list of packs, the catalog and one pack
		t.Fatalf("%d opens", opens)
	}
	if count := len(walk(t, d)); count != 302 {
		t.Fatalf("%d entries are left", count)
	}
}

func TestAPackingThatStopsAtAnyStepLosesNothing(t *testing.T) {
	for last, finished := 0, false; !finished; last++ {
		d := newStore(t, store.Private)
		entries := slices.Concat(fill(t, d, "a", 4, true), fill(t, d, "b", 4, true), fill(t, d, "c", 4, true), fill(t, d, "d", 2, false))
		steps := 0
		intercept(t, func(_, _ string, perform func() error) error {
			if steps++; steps > last {
				return unix.EIO
			}
			return perform()
		})
		_ = pack(otherNode(d), entries)
		store.Intercept, finished = nil, steps <= last
		holdsAll(t, otherNode(d), entries)
		if count := len(walk(t, d)); count != len(entries) || (finished && len(glob(d, "packs/*")) != 1) {
			t.Fatalf("after %d steps: %d entries in %v", last, count, glob(d, "packs/*"))
		}
	}
}

func TestRemovingTakesAnEntryOutOfItsPack(t *testing.T) {
	d := newStore(t, store.Private)
	entries := fill(t, d, "k", 10, true)
	reader := otherNode(d)
	holdsAll(t, reader, entries)
	must(t, d.Remove(store.Object{Ref: entries[0].Ref}))
	_, err := reader.Marks(false) // as each new job does
	must(t, err)
	storetest.Lacks(t, reader, entries[0])
	holdsAll(t, reader, entries[1:])
	for _, item := range walk(t, d) {
		must(t, d.Remove(item.Object))
	}
	if left := glob(d, "packs/*"); left != nil {
		t.Fatal(left)
	}
}

func TestRemovingFreesRoomOnAFullDisk(t *testing.T) {
	d := newStore(t, store.Private)
	entries := fill(t, d, "k", 10, true)
	intercept(t, func(operation, _ string, perform func() error) error {
		if operation == "write" {
			return unix.EDQUOT
		}
		return perform()
	})
	must(t, d.Remove(store.Object{Ref: entries[0].Ref}))
	storetest.Lacks(t, otherNode(d), entries[0])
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
		d := newStore(t, store.Private)
		entries := fill(t, d, "k", 10, true)
		path := glob(d, "packs/*")[0]
		data, _ := os.ReadFile(path)
		must(t, os.WriteFile(path, c.damage(data), 0o600))

		reader := otherNode(d)
		for _, object := range reader.Recall(entries[9].Key) {
			if _, err := store.Load(reader, object, ""); !errors.Is(err, entry.ErrDamaged) {
				t.Fatalf("%s: %v", name, err)
			}
			must(t, reader.Discard(object))
		}
		if !reader.HasDiscarded() {
			t.Fatalf("%s: nothing was noticed", name)
		}
		must(t, pack(reader, nil))
		holdsAll(t, otherNode(d), entries[:c.survivors])
		if count := len(walk(t, d)); count != c.survivors || slices.Contains(glob(d, "packs/*"), path) {
			t.Fatalf("%s: %d entries in %v", name, count, glob(d, "packs/*"))
		}
	}
}

func TestAStaleOrDamagedCatalogOnlyCostsTime(t *testing.T) {
	d := newStore(t, store.Private)
	entries := slices.Concat(fill(t, d, "a", 4, true), fill(t, d, "b", 4, true))
	stale, _ := os.ReadFile(glob(d, "packs/*.catalog")[0])
	entries = append(entries, fill(t, d, "c", 4, true)...)
	must(t, d.Remove(store.Object{Ref: entries[0].Ref}))
	for _, content := range []string{string(stale), string(stale[:300]), "", strings.Repeat("x", 999)} {
		must(t, os.WriteFile(glob(d, "packs/*.catalog")[0], []byte(content), 0o600))
		storetest.Lacks(t, otherNode(d), entries[0])
		holdsAll(t, otherNode(d), entries[1:])
	}
}
