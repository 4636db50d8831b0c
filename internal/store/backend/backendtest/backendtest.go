// Package backendtest holds the suite that every backend passes.
package backendtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// Run tests a kind of backend. Each call of fresh returns one store that does not exist yet, as two nodes see it.
// The second node always looks before the first one writes, which would expose a cached "not found".
func Run(t *testing.T, fresh func(*testing.T) (here, there backend.Backend)) {
	for name, test := range map[string]func(pair){
		"only a writer creates it":         pair.creating,
		"files appear whole, and go":       pair.saving,
		"a flush shows what was appended":  pair.appending,
		"one claimant wins":                pair.claiming,
		"a mark replaces another":          pair.marking,
		"a large file is read in any part": pair.savingMuch,
		"a long listing is whole":          pair.listingMany,
	} {
		t.Run(name, func(t *testing.T) {
			here, there := fresh(t)
			p := pair{t, here, there}
			p.lists("")
			test(p)
		})
	}
}

type pair struct {
	*testing.T
	here, there backend.Backend
}

func (p pair) gives(want, got error) {
	p.Helper()
	if !errors.Is(got, want) {
		p.Fatalf("want the error %v, got %v", want, got)
	}
}

// lists checks the names that the other node sees in the folder v1/f.
func (p pair) lists(prefix string, want ...string) {
	p.Helper()
	got, err := p.there.List(p.Context(), "v1/f", prefix)
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		p.Fatalf("want the names %q, got %q, %v", want, got, err)
	}
}

// reads checks a range of v1/f/a, whose size is 6, from the other node.
func (p pair) reads(offset, length int64, want string) {
	p.Helper()
	r, size, err := p.there.Open(p.Context(), "v1/f/a", offset, length)
	p.gives(nil, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || string(got) != want || size != 6 {
		p.Fatalf("want %q, got %q of %d bytes, %v", want, got, size, err)
	}
}

func (p pair) creating() {
	p.gives(fs.ErrNotExist, p.there.Check(p.Context(), "v1", false))
	p.gives(nil, p.here.Check(p.Context(), "v1", true))
	p.gives(nil, p.there.Check(p.Context(), "v1", false))
}

func (p pair) saving() {
	ctx := p.Context()
	p.gives(io.ErrNoProgress, p.here.Save(ctx, "v1/f/failed", iotest.ErrReader(io.ErrNoProgress), 6, false))
	p.gives(io.ErrUnexpectedEOF, p.here.Save(ctx, "v1/f/short", strings.NewReader("abc"), 6, false))
	for i, name := range []string{"v1/f/a", "v1/f/a", "v1/f/b"} {
		p.gives(nil, p.here.Save(ctx, name, strings.NewReader("abcdef"), 6, i == 1))
	}
	p.lists("", "a", "b")
	p.lists("b", "b")
	p.reads(0, 0, "abcdef")
	p.reads(1, 2, "bc")
	p.reads(4, 0, "ef")
	p.reads(4, 100, "ef")
	p.reads(6, 2, "")
	if info, err := p.there.Stat(ctx, "v1/f/a"); err != nil || info.Size != 6 || info.Type != 0 || info.Modified.IsZero() {
		p.Fatal(info, err)
	}
	p.gives(nil, errors.Join(p.there.Remove(ctx, "v1/f/a"), p.there.Remove(ctx, "v1/f/a")))
	p.lists("", "b")
	_, _, err := p.there.Open(ctx, "v1/f/a", 1, 2)
	p.gives(fs.ErrNotExist, err)
}

func (p pair) appending() {
	p.gives(nil, p.here.Append(p.Context(), "v1/f/a", []byte("abc"), false))
	p.gives(nil, p.here.Append(p.Context(), "v1/f/a", []byte("def"), true))
	p.lists("", "a")
	r, _, err := p.there.OpenUnchecked(p.Context(), "v1/f/a")
	p.gives(nil, err)
	p.gives(nil, errors.Join(iotest.TestReader(struct{ io.Reader }{r}, []byte("abcdef")), r.Close()))
}

func (p pair) claiming() {
	for round := range 50 {
		var winners atomic.Int32
		var claimants sync.WaitGroup
		for _, b := range []backend.Backend{p.here, p.there, p.here, p.there} {
			claimants.Go(func() {
				if err := b.Claim(p.Context(), fmt.Sprint("v1/f/", round)); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					p.Error(err)
				}
			})
		}
		if claimants.Wait(); winners.Load() != 1 {
			p.Fatalf("%d won round %d", winners.Load(), round)
		}
	}
	p.lists("7", "7")
	p.gives(nil, errors.Join(p.there.Remove(p.Context(), "v1/f/7"), p.there.Claim(p.Context(), "v1/f/7")))
}

func (p pair) marking() {
	for _, step := range [][2]string{{"a", ""}, {"a", ""}, {"b", "v1/f/a"}, {"b", "v1/f/a"}} {
		p.gives(nil, p.here.Mark(p.Context(), "v1/f/"+step[0], step[1]))
		p.lists("", step[0])
	}
}

// savingMuch uses a file that a server may have to take and give in pieces.
func (p pair) savingMuch() {
	data := make([]byte, 10<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	p.gives(nil, p.here.Save(p.Context(), "v1/f/a", struct{ io.Reader }{bytes.NewReader(data)}, int64(len(data)), false))
	p.lists("", "a")
	for _, offset := range []int64{0, 7} {
		r, size, err := p.there.Open(p.Context(), "v1/f/a", offset, 0)
		p.gives(nil, err)
		got, err := io.ReadAll(r)
		if r.Close(); err != nil || size != int64(len(data)) || !bytes.Equal(got, data[offset:]) {
			p.Fatalf("from %d, got %d of %d bytes, %v", offset, len(got), size, err)
		}
	}
}

// listingMany makes more names than a server puts on one page.
func (p pair) listingMany() {
	names := make([]string, 1008)
	var writers sync.WaitGroup
	for first := range 8 {
		writers.Go(func() {
			for i := first; i < len(names); i += 8 {
				names[i] = fmt.Sprintf("%04d", i)
				if err := p.here.Mark(p.Context(), "v1/f/"+names[i], ""); err != nil {
					p.Error(err)
				}
			}
		})
	}
	writers.Wait()
	p.lists("", names...)
	if folders, err := p.there.List(p.Context(), "v1", ""); err != nil || !slices.Equal(folders, []string{"f"}) {
		p.Fatal(folders, err)
	}
}
