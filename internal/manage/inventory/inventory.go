// Package inventory lists, selects, checks and removes the entries of a store. Jobs may use the store meanwhile.
package inventory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
	"github.com/jitonce/jitonce/internal/ui"
)

// A file server answers several readers about as quickly as one.
const readers = 8

// An Item is an entry, as far as is known without opening it.
type Item struct {
	entry.Ref
	Size int64
	Used time.Time // when it was stored; after AddUses, when it was last needed
}

// A Total counts entries.
type Total struct {
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// Add counts one more.
func (t *Total) Add(size int64) { t.Entries, t.Bytes = t.Entries+1, t.Bytes+size }

func (t Total) String() string { return ui.Count(t.Entries, "entry") + ", " + ui.Size(t.Bytes) }

// An Inventory is the entries that a store had at one time.
type Inventory struct {
	Store    *store.Store
	Items    []Item // in the store's own order, which is the quickest to read them in
	Progress *ui.Progress
	// Err is set if the store stopped answering while the items were read. What was learned of them is then wrong.
	Err error
}

// Take lists a store.
func Take(s *store.Store, progress *ui.Progress) (*Inventory, error) {
	v := &Inventory{Store: s, Progress: progress}
	progress.Stage("listing entries", 0)
	seen := map[entry.Ref]bool{} // an entry that is being moved can show twice
	err := s.Walk(func(ref entry.Ref, size int64, stored time.Time) {
		if !seen[ref] {
			seen[ref] = true
			v.Items = append(v.Items, Item{ref, size, stored})
			progress.Add(1)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the store: %w", err)
	}
	return v, nil
}

// Total counts the items.
func (v *Inventory) Total() (total Total) {
	for _, item := range v.Items {
		total.Add(item.Size)
	}
	return total
}

// Refs names the items.
func (v *Inventory) Refs() []entry.Ref {
	refs := make([]entry.Ref, len(v.Items))
	for i, item := range v.Items {
		refs[i] = item.Ref
	}
	return refs
}

// Keep drops the items for which keep is false.
func (v *Inventory) Keep(keep func(Item) bool) {
	v.Items = slices.DeleteFunc(v.Items, func(item Item) bool { return !keep(item) })
}

// AddUses takes each item's last use from the journals. Access times would not do: most clusters keep none.
func (v *Inventory) AddUses(journals *journal.History) error {
	used, err := journals.LastUses(v.Refs())
	for i := range v.Items {
		if item := &v.Items[i]; used[item.Ref].After(item.Used) {
			item.Used = used[item.Ref]
		}
	}
	return err
}

// A Description is what the front of an entry says.
type Description struct {
	entry.Meta
	Cost time.Duration
	Err  error // why there is none; Describe then gives Unreadable as the runtime
}

// Unreadable stands in for the runtime of an entry whose front cannot be read.
const Unreadable = "unreadable"

// Describe reads every item by entry.ReadMeta or entry.ReadSummary, and keeps those for which keep is true.
// Calls of keep come one at a time, in any order.
func (v *Inventory) Describe(readFront func(io.Reader, int64) (entry.Header, entry.Meta, error), keep func(Item, Description) bool) {
	v.readAndKeep("reading entries", func(item Item) (found Description) {
		found.Err = v.Store.Read(item.Ref, func(r io.Reader, size int64) error {
			header, meta, err := readFront(r, size)
			found.Meta, found.Cost = meta, header.Cost
			return err
		})
		if found.Err != nil {
			found.Runtime = Unreadable
		}
		return found
	}, keep)
}

// readAndKeep reads several items at once, and keeps those for which keep is true.
// Those that have gone since the listing are dropped without a call.
func (v *Inventory) readAndKeep(stage string, read func(Item) Description, keep func(Item, Description) bool) {
	v.Progress.Stage(stage, len(v.Items))
	kept := make([]bool, len(v.Items))
	var next atomic.Int64
	var mutex sync.Mutex
	var group sync.WaitGroup
	for range readers {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(kept)); i = next.Add(1) - 1 {
				found := read(v.Items[i])
				v.Progress.Add(1)
				mutex.Lock()
				if errors.Is(found.Err, guard.ErrHung) {
					v.Err = fmt.Errorf("cannot read the store's entries: %w", found.Err)
				}
				kept[i] = !errors.Is(found.Err, fs.ErrNotExist) && keep(v.Items[i], found)
				mutex.Unlock()
			}
		})
	}
	group.Wait()
	left := v.Items[:0]
	for i, item := range v.Items {
		if kept[i] {
			left = append(left, item)
		}
	}
	v.Items = left
}

// Remove deletes the items from the store.
func (v *Inventory) Remove() error {
	const batch = 1 << 14
	if v.Err != nil {
		return v.Err
	}
	v.Progress.Stage("removing entries", len(v.Items))
	for refs := range slices.Chunk(v.Refs(), batch) {
		err := v.Store.Remove(refs...)
		if first, ok := errors.AsType[*fs.PathError](err); ok {
			err = first // a store that refuses one removal refuses thousands
		}
		if err != nil {
			return fmt.Errorf("cannot remove an entry: %w", err)
		}
		v.Progress.Add(len(refs))
	}
	return nil
}
