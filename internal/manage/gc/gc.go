// Package gc keeps a store small. Entries never change, so a job that loses one to it just compiles.
// It may be killed at any point, and any number may run at once.
//
// A collection is a row of phases, each done in steps (round.go). The commands run them all at once, by Collect.
// Agents run them by Continue (auto.go), which saves a checkpoint between steps for the next agent to go on from.
package gc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

const (
	// A lease or temporary file this old belongs to nobody. If it does after all, that costs one compile.
	leftoverAge = time.Hour
	// A bisection writes a file for each run of the user's command, which may wait in a queue for days.
	bisectionAge = 30 * 24 * time.Hour
	maxHintAge   = 30 * 24 * time.Hour
	maxHints     = 10_000
)

// A Policy says what may stay.
type Policy struct {
	MaxSize    int64
	UsedAfter  time.Time // zero for no limit on age
	DryRun     bool
	ReadStores []string // with their passwords; the revocations of these stores' entries stay
	automatic  bool     // let a little pile up, and then leave room, so that most collections have nothing to do
}

// PolicyOf returns the policy that a user's settings ask for.
func PolicyOf(settings config.Settings) Policy {
	policy := Policy{MaxSize: settings.MaxSize}
	for _, location := range settings.ReadStores {
		policy.ReadStores = append(policy.ReadStores, settings.WithPassword(location))
	}
	return policy
}

// A Result says what was removed, or in a dry run would be.
type Result struct {
	Removed   inventory.Total `json:"removed"`
	Kept      inventory.Total `json:"kept"`
	Journals  int             `json:"journals_removed"`
	Leftovers int             `json:"leftovers_removed"` // dead leases, temporary files, duplicates, old hints and marks
	Newer     int             `json:"newer"`             // entries that were spared because a later jitonce wrote them
	DryRun    bool            `json:"dry_run"`
}

// Collect removes the least recently used entries until the policy holds, and old journals and leftovers.
func Collect(all *inventory.Inventory, journals *journal.History, policy Policy) (Result, error) {
	r := &round{store: all.Store, policy: policy, progress: all.Progress, listed: true}
	r.items, r.journals = slices.Clone(all.Items), slices.Clone(journals.Files)
	err := r.run(func() {})
	total, result := all.Total(), r.result
	result.Kept = inventory.Total{Entries: total.Entries - result.Removed.Entries, Bytes: total.Bytes - result.Removed.Bytes}
	result.DryRun = policy.DryRun
	return result, err
}

// Purge removes entries for good: every node drops its copies, and no job that is packing brings them back.
// That also frees the revocations of all the entries that have gone.
func Purge(chosen *inventory.Inventory, policy Policy) error {
	if chosen.Err != nil {
		return chosen.Err
	}
	s := chosen.Store
	revoked, listErr := s.Revocations()
	revoked = pinForeign(s, revoked, policy)
	removeErr := chosen.Remove()
	gone := setOf(revoked)
	if len(revoked) > 0 {
		listErr = errors.Join(listErr, s.Walk(func(ref entry.Ref, _ int64, _ time.Time) { delete(gone, ref) }))
	}
	revoked = slices.DeleteFunc(revoked, func(ref entry.Ref) bool { return !gone[ref] })
	sure, err := s.Purge(append(chosen.Refs(), revoked...))
	if err != nil {
		err = fmt.Errorf("cannot tell nodes to drop their copies: %w", err)
	} else if sure && listErr == nil {
		err = s.Forget(revoked)
	}
	return errors.Join(removeErr, err)
}

// pinForeign pins the revocations that a read store still needs, and returns the others.
// A job pins its own as it revokes, but the first release did not.
func pinForeign(s *store.Store, revoked []entry.Ref, policy Policy) []entry.Ref {
	for _, location := range policy.ReadStores {
		other := store.Open(location, backend.Foreign|backend.Vouched) // nothing is loaded from it
		revoked = slices.DeleteFunc(revoked, func(ref entry.Ref) bool {
			needed := other.MayHave(ref)
			if needed && !policy.DryRun {
				_ = s.Pin(ref) // which only saves asking again
			}
			return needed
		})
	}
	return revoked
}

// choose divides the entries into those that stay and those that must go, and keeps the order of both.
func choose(items []inventory.Item, room int64, usedAfter time.Time, revoked []entry.Ref) (kept, doomed []inventory.Item) {
	byUse := slices.Clone(items)
	slices.SortFunc(byUse, func(a, b inventory.Item) int { return cmp.Or(a.Used.Compare(b.Used), cmp.Compare(a.ID, b.ID)) })
	chosen, excess := setOf(revoked), -room
	for _, item := range byUse {
		// An entry that could never fit would otherwise push out all that are older first.
		if item.Size > room {
			chosen[item.Ref] = true
		} else if !chosen[item.Ref] {
			excess += item.Size
		}
	}
	for _, item := range byUse {
		if !chosen[item.Ref] && (excess > 0 || item.Used.Before(usedAfter)) {
			chosen[item.Ref], excess = true, excess-item.Size
		}
	}
	for _, item := range items {
		if chosen[item.Ref] {
			doomed = append(doomed, item)
		} else {
			kept = append(kept, item)
		}
	}
	return kept, doomed
}

// oldHints returns those that are too old or too many.
func oldHints(hints []store.File, policy Policy) (old []store.File) {
	slices.SortFunc(hints, newestFirst)
	room := min(policy.MaxSize/10, maxHints*store.HintSize)
	for _, hint := range hints {
		room -= max(hint.Size, store.HintSize)
		if room < 0 || time.Since(hint.Modified) > maxHintAge || hint.Modified.Before(policy.UsedAfter) {
			old = append(old, hint)
		}
	}
	return old
}

func newestFirst(a, b store.File) int { return b.Modified.Compare(a.Modified) }

func setOf(refs []entry.Ref) map[entry.Ref]bool {
	set := make(map[entry.Ref]bool, len(refs))
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}
