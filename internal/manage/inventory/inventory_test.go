package inventory_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
)

func TestMatchName(t *testing.T) {
	const name = "pkg.kernels.total[2]"
	for pattern, want := range map[string]bool{
		name: true, "total[2]": true, "kernels": true, "pkg.kernels": true, "*": true, "tot*": true, "*ern*": true, "pkg.*.total*": true,
		"total": false, "kernel": false, "ernels": false, "pkg.total[2]": false, "total2": false, "*x*": false,
	} {
		if inventory.MatchName(pattern, name) != want {
			t.Errorf("%q should give %v", pattern, want)
		}
	}
	if !inventory.MatchName("scramble", "scramble/64-1-1/scramble.so") {
		t.Error("slashes should part words")
	}
}

func TestFilters(t *testing.T) {
	s := sample.New(t.TempDir())
	first := s.Kernel("m.a", 10)
	s.Add(entry.Meta{Key: sample.Key("m.b", entry.PartFlavour, "arm64-1b1b1b1b")}, nil)
	for runtime, name := range map[string]string{"numba-wrapper": "m.loop", "pocl": "other"} {
		key := sample.Key(name)
		key.Runtime = runtime
		s.Add(entry.Meta{Key: key}, nil)
	}
	for _, test := range []struct {
		filter inventory.Filter
		want   []string
	}{
		{inventory.Filter{Runtime: "Numba"}, []string{"m.a", "m.b", "m.loop"}},
		{inventory.Filter{Runtime: "numba", Flavour: "x86", Name: "m.*"}, []string{"m.a", "m.loop"}},
		{inventory.Filter{Key: first.Key.String()[:12]}, []string{"m.a"}},
		{inventory.Filter{Keys: map[entry.Digest]bool{}}, nil},
		{inventory.Filter{UsedBefore: time.Now().Add(-time.Hour)}, nil},
		{inventory.Filter{UsedAfter: time.Now().Add(-time.Hour), Runtime: "pocl"}, []string{"other"}},
	} {
		if got := s.Names(test.filter); !slices.Equal(got, test.want) {
			t.Errorf("%+v chose %q", test.filter, got)
		}
	}

	stats := s.Inventory().NewStats()
	wrapper := sample.Event(journal.Compile, "1", time.Now(), entry.Key{Runtime: "numba-wrapper"}, 1)
	if stats.Count(wrapper); stats.Compiles != 0 || stats.Runtimes["numba"].Entries != 2 || stats.Bytes != s.Inventory().Total().Bytes {
		t.Errorf("a wrapper should count only by its bytes: %+v", stats)
	}
}

func TestHelpersAreSummedApartFromKernels(t *testing.T) {
	s := sample.New(t.TempDir())
	s.Kernel("m.a", 10)
	helper := sample.Key("numba.array_mean")
	helper.Runtime = "numba-helper"
	s.Add(entry.Meta{Key: helper}, nil)
	if got := s.Names(inventory.Filter{Runtime: "numba"}); len(got) != 2 {
		t.Errorf("a runtime's filter should choose its helpers too, and chose %q", got)
	}

	stats := s.Inventory().NewStats()
	hit := sample.Event(journal.Hit, "1", time.Now(), helper, 1)
	hit.Seconds, hit.Saved = 1, 3
	stats.Count(hit)
	stats.Count(sample.Event(journal.Compile, "1", time.Now(), helper, 1))
	if want := (journal.HelperCounts{Hits: 1, Compiles: 1, SecondsSaved: 2}); stats.Helpers.HelperCounts != want || stats.Helpers.Entries != 1 {
		t.Errorf("helpers: %+v", stats.Helpers)
	}
	if want := (journal.Counts{SecondsSaved: 2}); stats.Counts != want || stats.Entries != 1 || len(stats.Runtimes) != 1 {
		t.Errorf("a helper should add only its bytes and the time that it saved: %+v", stats)
	}
}

func TestVerifyRemovesOnlyWhatIsDamaged(t *testing.T) {
	s := sample.New(t.TempDir())
	sound, _ := os.ReadFile(s.File(s.Kernel("sound", 100)))
	s.MakeNewer(s.Kernel("newer", 100))
	for name, spoil := range map[string]func([]byte) []byte{
		"flipped":   func(data []byte) []byte { data[len(data)-20]++; return data },
		"version":   func(data []byte) []byte { data[8]++; return data },
		"cut":       func(data []byte) []byte { return data[:len(data)-1] },
		"empty":     func([]byte) []byte { return nil },
		"misplaced": func([]byte) []byte { return sound },
	} {
		path := s.File(s.Kernel(name, 100))
		data, _ := os.ReadFile(path)
		if err := os.WriteFile(path, spoil(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		fix               bool
		entries, problems int
	}{{false, 7, 5}, {true, 7, 5}, {false, 2, 0}} {
		found, err := s.Inventory().Verify(step.fix)
		if err != nil || found.Entries != step.entries || len(found.Problems) != step.problems || found.Newer != 1 {
			t.Fatalf("%+v gave %+v, %v", step, found, err)
		}
	}
}
