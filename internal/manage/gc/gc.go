// Package gc keeps a store small. It takes no lock: entries never change, so a job that loses one to it just compiles.
// It may be killed at any point, and any number may run at once.
package gc

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	// A lease or temporary file this old belongs to nobody. If it does after all, that costs one compile.
	leftoverAge = time.Hour
	maxHintAge  = 30 * 24 * time.Hour
	maxHints    = 10_000
)

// A Policy says what may stay.
type Policy struct {
	MaxSize    int64
	UsedAfter  time.Time // zero for no limit on age
	DryRun     bool
	makingRoom bool // leave a tenth free, for what jobs will add before the next collection
}

// A Result says what was removed, or in a dry run would be.
type Result struct {
	Removed   inventory.Total `json:"removed"`
	Kept      inventory.Total `json:"kept"`
	Journals  int             `json:"journals_removed"`
	Leftovers int             `json:"leftovers_removed"` // dead leases, temporary files and old hints
	Newer     int             `json:"newer"`             // entries that were spared because a later jitonce wrote them
	DryRun    bool            `json:"dry_run"`
}

// Collect removes the least recently used entries until the policy holds, and old journals and leftovers.
func Collect(all *inventory.Inventory, journals *journal.History, policy Policy) (Result, error) {
	old, journalBytes := oldJournals(journals.Files, policy.MaxSize)
	room := policy.MaxSize - min(journalBytes, policy.MaxSize/10)
	total := all.Total()
	if policy.makingRoom && total.Bytes > room-room/20 {
		room -= room / 10
	}
	if total.Bytes > room || !policy.UsedAfter.IsZero() {
		if err := all.AddUses(journals); err != nil {
			return Result{}, err
		}
	}
	unwanted := choose(all, room, policy.UsedAfter)
	// Selecting with no filter spares, and counts, the entries that a newer jitonce wrote.
	result := Result{Newer: unwanted.Select(inventory.Filter{}, nil), Journals: len(old), DryRun: policy.DryRun}
	result.Removed = unwanted.Total()
	result.Kept = inventory.Total{Entries: total.Entries - result.Removed.Entries, Bytes: total.Bytes - result.Removed.Bytes}

	var err error
	if !policy.DryRun {
		if err = unwanted.Remove(); err != nil {
			return Result{}, err
		}
		err = errors.Join(retire(old, all, journals), all.Store.RemoveDamagedPacks())
	}
	var sweepErr error
	result.Leftovers, sweepErr = sweep(all.Store, policy)
	return result, errors.Join(err, sweepErr)
}

// choose takes the entries that must go out of all, and returns them as an inventory of their own.
func choose(all *inventory.Inventory, room int64, usedAfter time.Time) *inventory.Inventory {
	byUse := slices.Clone(all.Items)
	slices.SortFunc(byUse, func(a, b inventory.Item) int { return cmp.Or(a.Used.Compare(b.Used), cmp.Compare(a.ID, b.ID)) })
	excess := all.Total().Bytes - room
	chosen := map[entry.Ref]bool{}
	for _, item := range byUse {
		// An entry that could never fit would otherwise push out all that are older first.
		if item.Size > room {
			chosen[item.Ref], excess = true, excess-item.Size
		}
	}
	for _, item := range byUse {
		if !chosen[item.Ref] && (excess > 0 || item.Used.Before(usedAfter)) {
			chosen[item.Ref], excess = true, excess-item.Size
		}
	}
	unwanted := &inventory.Inventory{Store: all.Store, Items: append(byUse[:0], all.Items...), Progress: all.Progress}
	unwanted.Keep(func(item inventory.Item) bool { return chosen[item.Ref] })
	all.Keep(func(item inventory.Item) bool { return !chosen[item.Ref] })
	return unwanted
}

// sweep removes dead leases and temporary files, and the hints that are too old or too many.
func sweep(s *store.Store, policy Policy) (removed int, err error) {
	hints, leftovers, err := s.HintsAndLeftovers()
	unwanted := slices.DeleteFunc(leftovers, func(file store.File) bool { return time.Since(file.Modified) <= leftoverAge })
	slices.SortFunc(hints, func(a, b store.File) int { return b.Modified.Compare(a.Modified) })
	room := min(policy.MaxSize/10, maxHints*store.HintSize)
	for _, hint := range hints {
		room -= max(hint.Size, store.HintSize)
		if room < 0 || time.Since(hint.Modified) > maxHintAge || hint.Modified.Before(policy.UsedAfter) {
			unwanted = append(unwanted, hint)
		}
	}
	for _, file := range unwanted {
		// A lease's folder goes only if it is empty, so nothing that somebody put there is lost.
		if policy.DryRun || file.Remove() == nil {
			removed++
		}
	}
	return removed, err
}
