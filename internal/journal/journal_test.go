package journal

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

func TestEventsGoToTheNodeWhenTheStoreCannotBeWritten(t *testing.T) {
	scratch := t.TempDir()
	shared := store.Open(filepath.Join(os.DevNull, "store"), backend.Private)
	writer := NewWriter(shared, store.Open(NodeLocation(scratch, shared.Location()), backend.Node))
	want := []string{"plain", "two\nlines"}
	for _, name := range want {
		writer.Add(Event{Kind: Hit, Name: name})
	}
	writer.Flush(time.Minute)

	var got []string
	history, _ := Open(scratch, shared)
	_ = history.Each(Scope{}, func(e Event) { got = append(got, e.Name) })
	if !slices.Equal(got, want) {
		t.Fatal(got)
	}
}

func TestAJournalComesBackToTheStoreAfterAFailure(t *testing.T) {
	disk := memory.NewDisk()
	shared := store.New(disk.At("/store"))
	writer := NewWriter(shared, store.New(disk.At("/node")))
	var full atomic.Bool
	disk.Before = func(_ context.Context, operation, path string) error {
		if full.Load() && operation == "append" && strings.HasPrefix(path, "/store") {
			return syscall.ENOSPC
		}
		return nil
	}
	want := []string{"before", "during", "after"}
	for _, name := range want {
		full.Store(name == "during")
		writer.Add(Event{Kind: Hit, Name: name})
		writer.Flush(time.Minute)
	}
	var got []string
	history, _ := Open("", shared)
	_ = history.Each(Scope{}, func(e Event) { got = append(got, e.Name) })
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || disk.Glob("/node/*/*/*") != nil {
		t.Fatalf("the store has %q, and the node %q", got, disk.Glob("/node/*/*/*"))
	}
}

func TestAJobThatNeverEndsWritesJournalsThatGcCanRemove(t *testing.T) {
	shared := store.New(memory.NewDisk().At("/store"))
	writer := NewWriter(shared)
	for range 5 {
		writer.Add(Event{Kind: Compile, Name: strings.Repeat("x", maxFileSize/2)})
		writer.Flush(time.Minute)
	}
	if files, _ := shared.Journals(); len(files) != 3 {
		t.Fatalf("%d journals", len(files))
	}
}

func TestALargeJobsHitsShareLinesAndKeepTheirSums(t *testing.T) {
	const ranks, kernels = 128, 100
	dir := store.Open(t.TempDir(), backend.Private)
	writer := NewWriter(dir)
	for i := range ranks * kernels {
		writer.Add(Event{Kind: Hit, Key: strconv.Itoa(i / ranks), Waited: float64(i % 4)})
	}
	writer.Flush(time.Minute)
	var lines, hits, waited float64
	history, _ := Open("", dir)
	_ = history.Each(Scope{}, func(e Event) {
		lines, hits, waited = lines+1, hits+float64(1+e.Repeats), waited+e.Waited*float64(1+e.Repeats)
	})
	if lines > 2*detailedEvents || hits != ranks*kernels || math.Abs(waited-1.5*hits) > 1e-6 {
		t.Fatalf("%v lines tell of %v hits that waited %v s", lines, hits, waited)
	}
}

func FuzzDamageLosesOnlyItsOwnLine(f *testing.F) {
	f.Add(`{"kind":"hit","na`)
	f.Add("\x00\x00\x00")
	f.Fuzz(func(t *testing.T, junk string) {
		var last Event
		err := decode(strings.NewReader(junk+"\n"+`{"kind":"hit","name":"after"}`), Scope{}, func(e Event) { last = e })
		if err != nil || last.Name != "after" {
			t.Fatal(last, err)
		}
	})
}

func TestAJournalCountsWhoeverCouldHaveWrittenIt(t *testing.T) {
	shared := store.Open(t.TempDir(), backend.Private)
	_ = Write(shared, []Event{{Kind: Hit}})
	paths, _ := filepath.Glob(shared.Location() + "/*/*/*")
	if err := os.Chmod(paths[0], 0o666); err != nil {
		t.Fatal(err)
	}
	events := 0
	history, _ := Open("", shared)
	if err := history.Each(Scope{}, func(Event) { events++ }); err != nil || events != 1 {
		t.Fatal(events, err)
	}
}
