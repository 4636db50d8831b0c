package store_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

// nextAgent opens the store on a disk as a new job does, long after the last.
func nextAgent(t *testing.T, disk *memory.Disk) *store.Store {
	time.Sleep(time.Minute)
	s := store.New(disk.At("/store"))
	_, err := s.Marks(true)
	must(t, err)
	return s
}

func TestOneAgentAtATimeDoesAChore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		s := nextAgent(t, disk)
		must(t, s.Request(store.Collecting))
		task, err := s.Begin(store.Collecting)
		must(t, err)
		other := nextAgent(t, disk)
		if _, err := other.Begin(store.Collecting); !errors.Is(err, store.ErrHeld) || !other.WasDue(store.Collecting) {
			t.Errorf("a second agent got %v", err)
		}
		if task.End(); other.IsDue(store.Collecting) || len(disk.Glob("/store/v1/marks/*")) != 1 {
			t.Errorf("the chore left %q", disk.Glob("/store/v1/marks/*"))
		}
	})
}

func TestAStuckAgentLosesItsChore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		for range 2 {
			task, err := nextAgent(t, disk).Begin(store.Collecting)
			must(t, err)
			defer task.End()
			time.Sleep(time.Hour)
		}
	})
}

func TestAgentsThatAreAllKilledFinishOnePackingBetweenThem(t *testing.T) {
	for _, calls := range []int64{60, 77, 200} {
		synctest.Test(t, func(t *testing.T) {
			disk := memory.NewDisk()
			entries := fill(t, nextAgent(t, disk), "k", 150, false)
			// Only the first knows the job's entries.
			for agents, known := 0, entries; agents == 0 || nextAgent(t, disk).WasDue(store.Packing); agents, known = agents+1, nil {
				s, revive := nextAgent(t, disk), disk.KillAfter(calls)
				_ = pack(s, known)
				if killed := revive(); agents > 100 || (agents == 0 && !killed) {
					t.Fatalf("agent %d of %d calls each; killed: %v", agents, calls, killed)
				}
			}
			holds(t, nextAgent(t, disk), entries...)
			if loose := disk.Glob("/store/v1/objects/*/*"); loose != nil {
				t.Errorf("with %d calls each, %d files stayed loose", calls, len(loose))
			}
			// A later job that uses them all merges the small packs.
			must(t, pack(nextAgent(t, disk), entries))
			if packs := disk.Glob("/store/v1/packs/*.pack"); len(packs) > store.FewFiles {
				t.Errorf("with %d calls each, there are %d packs", calls, len(packs))
			}
		})
	}
}

func TestAPackerDoesNotBringBackWhatWasRemovedAfterItHadReadIt(t *testing.T) {
	for _, moment := range []string{"save", "remove"} { // before its pack appears, and after
		synctest.Test(t, func(t *testing.T) {
			disk := memory.NewDisk()
			s := nextAgent(t, disk)
			entries := fill(t, s, "k", 5, false)
			unwanted, remover := []entry.Ref{entries[0].Ref}, nextAgent(t, disk)
			first := make(chan bool, 1)
			first <- true
			disk.Before = func(_ context.Context, operation, path string) error {
				if operation != moment || strings.Contains(path, "/marks/") {
					return nil
				}
				select {
				case <-first:
					err := remover.Remove(unwanted...)
					if sure, purgeErr := remover.Purge(unwanted); !sure || err != nil {
						t.Error(err, purgeErr)
					}
				default:
				}
				return nil
			}
			_ = pack(s, entries)
			lacks(t, nextAgent(t, disk), entries[0])
			holds(t, nextAgent(t, disk), entries[1:]...)
		})
	}
}

func TestAPackerThatIsKilledAfterItsRenameBringsNothingBackEither(t *testing.T) {
	for _, moment := range []string{"write", "rename"} {
		s := newStore(t)
		entries, remover := fill(t, s, "k", 5, false), otherNode(s)
		var removed, killed atomic.Bool
		intercept(t, func(operation, path string, perform func() error) error {
			if killed.Load() {
				return memory.ErrKilled
			}
			if operation == moment && strings.Contains(path, "/packs/") && !removed.Swap(true) {
				err := remover.Remove(entries[0].Ref)
				if sure, purgeErr := remover.Purge([]entry.Ref{entries[0].Ref}); !sure || err != nil {
					t.Error(err, purgeErr)
				}
			}
			if operation == "rename" && strings.HasSuffix(path, ".pack") {
				defer killed.Store(true)
			}
			return perform()
		})
		_ = pack(s, entries)
		killed.Store(false)
		lacks(t, otherNode(s), entries[0])
		holds(t, otherNode(s), entries[1:]...)
	}
}
