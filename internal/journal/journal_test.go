package journal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/store"
)

func TestEventsGoToTheNodeWhenTheStoreCannotBeWritten(t *testing.T) {
	scratch := t.TempDir()
	shared := store.NewDir(filepath.Join(os.DevNull, "store"), store.Private)
	writer := NewWriter(shared, OnNode(scratch, shared.Root()))
	want := []string{"plain", "two\nlines"}
	for _, name := range want {
		writer.Add(Event{Kind: Hit, Name: name})
	}
	writer.Flush(time.Minute)

	var got []string
	paths, _ := Files(scratch, shared)
	for _, path := range paths {
		_ = ReadFile(path, func(e Event) { got = append(got, e.Name) })
	}
	if !slices.Equal(got, want) {
		t.Fatal(got)
	}
}

func FuzzDamageLosesOnlyItsOwnLine(f *testing.F) {
	f.Add(`{"kind":"hit","na`)
	f.Add("\x00\x00\x00")
	f.Fuzz(func(t *testing.T, junk string) {
		var last Event
		err := read(strings.NewReader(junk+"\n"+`{"kind":"hit","name":"after"}`), nil, func(e Event) { last = e })
		if err != nil || last.Name != "after" {
			t.Fatal(last, err)
		}
	})
}
