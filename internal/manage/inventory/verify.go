package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// A Problem is an entry, or a pack of them, that no job would load.
type Problem struct {
	Entry   string `json:"entry"`
	Runtime string `json:"runtime,omitempty"`
	Name    string `json:"name,omitempty"`
	Problem string `json:"problem"`
	Removed bool   `json:"removed"`

	removable bool // false if the fault may be the filesystem's, and so temporary
}

// Verified is what Verify found.
type Verified struct {
	Total
	Problems []Problem `json:"problems"`
	Newer    int       `json:"newer"` // entries that a later jitonce wrote
}

// Verify reads every item in full. With fix, it removes those that are damaged or that a stranger could have changed.
func (v *Inventory) Verify(fix bool) (Verified, error) {
	found := Verified{Problems: []Problem{}}
	v.readAndKeep("verifying entries", func(item Item) (checked Description) {
		checked.Err = v.Store.Read(item.Ref, func(r io.Reader, size int64) (err error) {
			checked.Key, err = Check(r, size, item.Ref)
			return err
		})
		return checked
	}, func(item Item, checked Description) bool {
		found.Add(item.Size)
		removable := errors.Is(checked.Err, entry.ErrDamaged) || errors.Is(checked.Err, store.ErrUntrusted)
		if errors.Is(checked.Err, entry.ErrNewer) {
			found.Newer++
		} else if checked.Err != nil {
			found.Problems = append(found.Problems, Problem{
				Entry: item.String(), Runtime: checked.Runtime, Name: checked.Name,
				Problem: checked.Err.Error(), removable: removable,
			})
		}
		return removable
	})
	slices.SortFunc(found.Problems, func(a, b Problem) int { return strings.Compare(a.Entry, b.Entry) })
	packs, err := v.Store.DamagedPacks()
	for _, name := range packs {
		found.Problems = append(found.Problems, Problem{Entry: name, Problem: "the index of this pack of entries is damaged", removable: true})
	}
	if !fix || err != nil {
		return found, err
	}
	if err = v.Remove(); err == nil {
		err = v.Store.RemoveDamagedPacks()
	}
	for i := range found.Problems {
		found.Problems[i].Removed = err == nil && found.Problems[i].removable
	}
	return found, err
}

// Check reads an entry of size bytes, which must be whole and be the one that want names.
// The key, if it could be read, is only good for naming a damaged entry.
func Check(r io.Reader, size int64, want entry.Ref) (entry.Key, error) {
	var front bytes.Buffer
	_, meta, unreadable := entry.ReadSummary(io.TeeReader(r, &front), size)
	header, err := entry.Verify(io.MultiReader(&front, r), size)
	switch {
	case err != nil:
		return meta.Key, err
	case header.Ref != want:
		return meta.Key, fmt.Errorf("%w: it belongs to another key", entry.ErrDamaged)
	}
	return meta.Key, unreadable
}
