package gc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inMemory(disk *memory.Disk) sample.Store {
	s := sample.Store{Store: store.New(disk.At("/store"))}
	_, _ = s.Marks(true)
	return s
}

func TestAgentsThatAreAllKilledFinishOneCollectionBetweenThem(t *testing.T) {
	const entries, maxSize = 200, 400_000
	for _, calls := range []int64{100, 137} {
		synctest.Test(t, func(t *testing.T) {
			disk := memory.NewDisk()
			s := inMemory(disk)
			var refs []entry.Ref
			for i := range entries {
				refs = append(refs, s.Kernel(fmt.Sprint(i), 5000))
				time.Sleep(time.Second)
			}
			s.Pack(refs[:20]...)
			s.Record(sample.Event(journal.Hit, "1", time.Now(), sample.Key("30"), refs[30].ID))
			must(t, s.Request(store.Collecting))
			agents := 0
			for ; s.IsDue(store.Collecting) && agents < 100; agents++ {
				time.Sleep(time.Minute)
				agent, revive := inMemory(disk), disk.KillAfter(calls)
				_ = Continue(agent.Store, Policy{MaxSize: maxSize})
				revive()
			}
			s = inMemory(disk)
			left, names := s.Inventory().Total().Bytes, s.Names(inventory.Filter{})
			if agents < 5 || agents == 100 || left > maxSize || left < maxSize*8/10 {
				t.Errorf("%d agents of %d calls each left %d bytes", agents, calls, left)
			}
			if !slices.Contains(names, "30") || !slices.Contains(names, "199") || slices.Contains(names, "31") {
				t.Errorf("the wrong entries stayed: %q", names)
			}
		})
	}
}

func TestARevocationGoesWithItsEntryAndEveryCopy(t *testing.T) {
	s, site := sample.New(t.TempDir()), sample.New(t.TempDir())
	loose, packed := s.Kernel("loose", 10), s.Kernel("packed", 10)
	s.Pack(packed, s.Kernel("a", 10), s.Kernel("b", 10), s.Kernel("c", 10))
	pinned, foreign := entry.Ref{ID: 7}, site.Kernel("foreign", 10)
	must(t, s.Pin(pinned))
	for _, ref := range []entry.Ref{loose, packed, pinned, foreign} {
		must(t, s.Revoke(ref))
	}
	before, _ := s.Marks(false)
	policy := Policy{MaxSize: 1 << 30, ReadStores: []string{site.Location()}}
	must(t, Continue(s.Store, policy))
	if marks, _ := s.Marks(false); marks.Epoch != before.Epoch || len(marks.Revoked) != 4 {
		t.Errorf("a job voided every node's copies for the sake of four marks: %+v", marks)
	}
	collect(t, s, policy, "a", "b", "c")
	after, _ := s.Marks(false)
	if after.Epoch == before.Epoch || len(after.Revoked) != 2 || !after.Revoked[pinned] || !after.Revoked[foreign] {
		t.Errorf("the marks are %+v", after)
	}
	collect(t, s, Policy{MaxSize: 1 << 30}, "a", "b", "c")
	if last, _ := s.Marks(false); last.Epoch != after.Epoch || len(last.Revoked) != 2 {
		t.Errorf("without the read store in its settings, gc left %+v", last)
	}
}

func TestJobsDropRevocationsOnceThereAreMany(t *testing.T) {
	s := inMemory(memory.NewDisk())
	for id := range entry.ID(manyRevocations) {
		must(t, s.Revoke(entry.Ref{ID: id}))
	}
	must(t, Continue(s.Store, Policy{MaxSize: 1 << 30}))
	if marks, _ := s.Marks(false); len(marks.Revoked) > 0 {
		t.Errorf("%d are left", len(marks.Revoked))
	}
}

func TestRmDropsOnlyTheRevocationsOfEntriesThatHaveGone(t *testing.T) {
	s := sample.New(t.TempDir())
	gone, stays := s.Kernel("gone", 10), s.Kernel("stays", 10)
	must(t, s.Revoke(gone))
	must(t, s.Revoke(stays))
	chosen := s.Inventory()
	chosen.Keep(func(item inventory.Item) bool { return item.Ref == gone })
	must(t, Purge(chosen, Policy{}))
	if marks, _ := s.Marks(false); len(marks.Revoked) != 1 || !marks.Revoked[stays] {
		t.Errorf("the marks are %+v", marks)
	}
}

func TestWhatKilledPackersAndLostNFSClientsLeaveGoes(t *testing.T) {
	s := sample.New(t.TempDir())
	ref := s.Kernel("a", 10)
	data, _ := os.ReadFile(s.File(ref))
	s.Pack(ref, s.Kernel("b", 10), s.Kernel("c", 10), s.Kernel("d", 10))
	lost, open := s.Location()+"/v1/packs/.nfs00000000000a0b0c00000001", s.Location()+"/v1/packs/.nfs00000000000a0b0d00000002"
	for _, path := range []string{s.File(ref), lost, open} {
		must(t, os.WriteFile(path, data, 0o600))
	}
	backdate(t, lost, 1)
	result := collect(t, s, Policy{MaxSize: 1 << 30}, "a", "b", "c", "d")
	if _, err := os.Stat(open); err != nil || result.Leftovers != 2 {
		t.Errorf("want the duplicate and the old .nfs file removed: %+v, %v", result, err)
	}
}

func TestTheRecordsOfManyKernelsStayWithinATenthOfTheCap(t *testing.T) {
	const maxSize, recordSize = 1 << 20, 10_000
	disk := memory.NewDisk()
	s := inMemory(disk)
	for i := range 50 {
		must(t, s.WriteRecord(sample.Key(fmt.Sprint(i)).Digest(), make([]byte, recordSize)))
	}
	must(t, Continue(s.Store, Policy{MaxSize: maxSize}))
	if left := disk.Glob("/store/v1/objects/*/*"); len(left) != maxSize/10/recordSize {
		t.Errorf("%d records are left", len(left))
	}
}

func TestANodeKeepsFewJournalsOfStartsAndNoOldOnes(t *testing.T) {
	scratch := t.TempDir()
	write := func(about string, kind journal.Kind, count, days int) sample.Store {
		s := sample.Store{Store: store.Open(journal.NodeLocation(scratch, about), backend.Node)}
		for range count {
			s.Record(journal.Event{Kind: kind})
		}
		paths, _ := filepath.Glob(s.Location() + "/v1/journal/*")
		for _, path := range paths {
			backdate(t, path, days)
		}
		return s
	}
	starts, compiles, old := write("/a", journal.Start, maxStartJournals+9, 0), write("/b", journal.Compile, 3, 1), write("/c", journal.Compile, 3, 31)
	TrimNodeJournals(scratch)
	TrimNodeJournals(scratch)
	for s, want := range map[sample.Store]int{starts: maxStartJournals, compiles: 3} {
		if files, _ := s.Journals(); len(files) != want {
			t.Errorf("%d journals are left, want %d", len(files), want)
		}
	}
	if _, err := os.Stat(old.Location()); err == nil {
		t.Error("the folder of a store that is no longer used stayed")
	}
}

// A checkpoint may come from another release, so whatever it says, the round that goes on from it must end.
func FuzzCheckpoint(f *testing.F) {
	s := inMemory(memory.NewDisk())
	s.Record(journal.Event{Kind: journal.Hit})
	journals, _ := s.Journals()
	items := []inventory.Item{{Size: 5, Used: time.Unix(1, 0)}}
	for phase := range uint64(len((&round{}).phases())) {
		f.Add((&state{phase: phase, items: items, doomed: items, journals: journals, revoked: make([]entry.Ref, 1)}).encode(2))
	}
	f.Fuzz(func(_ *testing.T, checkpoint []byte) {
		r := &round{store: inMemory(memory.NewDisk()).Store, policy: Policy{MaxSize: 3, automatic: true}}
		r.state, _ = decodeCheckpoint(r.store, checkpoint)
		_ = r.run(func() { r.encode(0) })
	})
}
