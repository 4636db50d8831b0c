package gc

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

const size = 100_000

func daysAgo(days int) time.Time { return time.Now().AddDate(0, 0, -days) }

func backdate(t *testing.T, path string, days int) {
	if err := os.Chtimes(path, daysAgo(days), daysAgo(days)); err != nil {
		t.Fatal(err)
	}
}

func written(t *testing.T, s sample.Store, name string, days int) entry.Ref {
	ref := s.Kernel(name, size)
	backdate(t, s.File(ref), days)
	return ref
}

func collect(t *testing.T, s sample.Store, policy Policy, want ...string) Result {
	t.Helper()
	result, err := Collect(s.Inventory(), s.History(), policy)
	if got := s.Names(inventory.Filter{}); err != nil || !slices.Equal(got, want) {
		t.Fatalf("kept %q, want %q; error %v", got, want, err)
	}
	return result
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	s := sample.New(t.TempDir())
	loaded, passed := written(t, s, "loaded", 9), written(t, s, "passed", 8)
	written(t, s, "idle", 5)
	written(t, s, "young", 3)
	s.Record(
		sample.Event(journal.Hit, "1", daysAgo(1), sample.Key("loaded"), loaded.ID),
		sample.Event(journal.Use, "1", daysAgo(2), sample.Key("passed"), passed.ID),
	)
	planned := collect(t, s, Policy{MaxSize: 3.5 * size, DryRun: true}, "idle", "loaded", "passed", "young")
	done := collect(t, s, Policy{MaxSize: 3.5 * size}, "loaded", "passed", "young")
	if planned.Removed != done.Removed || done.Kept != s.Inventory().Total() {
		t.Errorf("planned %+v, did %+v", planned, done)
	}
	collect(t, s, Policy{MaxSize: 1 << 30, UsedAfter: daysAgo(3).Add(time.Hour)}, "loaded", "passed")
	collect(t, s, Policy{MaxSize: 1.5 * size}, "loaded")
}

func TestAnEntryThatCannotFitPushesOutNoOther(t *testing.T) {
	s := sample.New(t.TempDir())
	written(t, s, "small", 5)
	s.Kernel("huge", 3*size)
	collect(t, s, Policy{MaxSize: 2 * size}, "small")
}

func TestLastUsesOutliveTheirJournals(t *testing.T) {
	s := sample.New(t.TempDir())
	used := written(t, s, "used", 100)
	written(t, s, "unused", 90)
	s.Record(sample.Event(journal.Hit, "1", daysAgo(40), sample.Key("used"), used.ID))
	journals, _ := filepath.Glob(s.Location() + "/v1/journal/*")
	backdate(t, journals[0], 40)
	if result := collect(t, s, Policy{MaxSize: 1 << 30}, "unused", "used"); result.Journals != 1 {
		t.Errorf("the old journal stayed: %+v", result)
	}
	if job, _ := s.History().LastJob(); job != "" {
		t.Errorf("job %q is still on record", job)
	}
	collect(t, s, Policy{MaxSize: 1 << 30, UsedAfter: daysAgo(60)}, "used")
}

func TestJournalsAreBoundedAndRecentOnesGetMoreRoom(t *testing.T) {
	files := func(count int, size int64, at time.Time) []store.File {
		return slices.Repeat([]store.File{{Info: backend.Info{Size: size, Modified: at}}}, count)
	}
	for want, all := range map[int][]store.File{
		6:           files(9, 200<<20, time.Now()),
		1:           files(9, 200<<20, daysAgo(1)),
		maxJournals: files(maxJournals+5, 1, daysAgo(1)),
	} {
		if kept, _ := journalsToKeep(all, Policy{MaxSize: 5 << 30}); kept != want {
			t.Errorf("%d journals would stay, want %d", kept, want)
		}
	}
}

func TestOnlyDeadLeftoversAndOurOwnFilesGo(t *testing.T) {
	s := sample.New(t.TempDir())
	ref := written(t, s, "kernel", 50)
	newer := s.Kernel("newer", size)
	s.MakeNewer(newer)
	path := s.File(ref)
	shard := filepath.Dir(path)
	lease, err := s.Claim(ref.Key, 0, "dead")
	if err != nil || lease.Beat(nil) != nil {
		t.Fatal(err)
	}
	foreign := []string{
		shard + "/notes.tmp", shard + "/a.entry", shard + "/a.0.lease", path + ".bak",
		s.Location() + "/v1/journal/mine.jsonl", s.Location() + "/thesis.tex", s.Location() + "/v2/objects/x.entry",
	}
	for _, name := range append([]string{path + ".00000000000000aa.tmp"}, foreign...) {
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte("x"), 0o600) != nil {
			t.Fatal(name)
		}
	}
	if result := collect(t, s, Policy{MaxSize: 1 << 30}, "kernel"); result.Leftovers != 0 {
		t.Errorf("a live job lost its files: %+v", result)
	}
	inShard, _ := filepath.Glob(shard + "/*")
	for _, name := range append(inShard, foreign...) {
		backdate(t, name, 50)
	}
	if result := collect(t, s, Policy{}); result.Leftovers != 3 || result.Newer != 1 {
		t.Errorf("want a lease, a beat and a temporary file: %+v", result)
	}
	for _, name := range append(foreign, s.File(newer)) {
		if _, err := os.Stat(name); err != nil {
			t.Error(err)
		}
	}
}

func TestGrowthMakesRoom(t *testing.T) {
	s := sample.New(t.TempDir())
	for i := range 20 {
		written(t, s, string(rune('a'+i)), i)
	}
	full := s.Inventory().Total().Bytes
	if err := Continue(s.Store, Policy{MaxSize: full}); err != nil {
		t.Fatal(err)
	}
	if left := s.Inventory().Total().Bytes; left > full*91/100 || left < full*8/10 {
		t.Errorf("%d bytes are left of %d", left, full)
	}
}

func TestHintsAreBoundedAndAreNoEntries(t *testing.T) {
	s := sample.New(t.TempDir())
	keys := make([]entry.Digest, 6)
	for age := range keys {
		keys[age] = sample.Key(string(rune('a' + age))).Digest()
		if err := s.MarkUnstorable(keys[age]); err != nil {
			t.Fatal(err)
		}
		paths, _ := filepath.Glob(s.Location() + "/v1/objects/*/" + keys[age].String() + "*")
		backdate(t, paths[0], 7*age)
	}
	for _, step := range []struct {
		policy Policy
		left   int
	}{
		{Policy{DryRun: true}, 6},
		{Policy{MaxSize: 1 << 30}, 5},
		{Policy{MaxSize: 1 << 30, UsedAfter: daysAgo(25)}, 4},
		{Policy{MaxSize: 20 * store.HintSize}, 2},
	} {
		collect(t, s, step.policy)
		for age, key := range keys {
			if state, _ := s.Lookup(key); state.Unstorable != (age < step.left) {
				t.Fatalf("%+v should leave the newest %d, but hint %d is %+v", step.policy, step.left, age, state)
			}
		}
	}
}
