package gc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/ui"
)

// A round is one collection.
type round struct {
	store    *store.Store
	policy   Policy
	progress *ui.Progress
	listed   bool // the entries and journals were listed beforehand
	hurried  bool // agents keep being killed in one step, so no pack is written
	state

	result  Result
	failure error             // the first failure to remove something, which does not stop the round
	places  map[entry.Ref]int // in items; made when it is first needed
}

// state is all that a round needs to go on, and so what a checkpoint holds.
type state struct {
	phase  uint64
	cursor uint64 // how far the phase has got; each phase counts in its own way

	items    []inventory.Item // after the choice, only those whose last use goes with its journal
	carried  []bool           // for each item, whether its last use is known only from an old journal
	doomed   []inventory.Item
	revoked  []entry.Ref  // the revocations to drop
	hints    []store.File // after the choice, only those to remove; likewise the journals
	journals []store.File
	keep     uint64 // how many journals stay
	room     int64  // for the entries
}

// Steps start small and double, so an agent that is killed loses about half of its work at most.
const firstStep, lastStep = 8, 4096

// A phase does about count more items, and reports whether that was the last of them.
type phase func(count int) (done bool, err error)

func (r *round) phases() []phase {
	return []phase{
		r.listRevoked, r.listShards, r.listJournals, r.findRoom, r.trimRecipes, r.readJournals, r.choose,
		r.removeEntries, r.carryUses, r.removeFiles, r.tidy, r.purgeRevoked, r.forgetRevoked,
	}
}

// run does the rest of the round, and calls between whenever the state can be saved.
func (r *round) run(between func()) error {
	for phases, count := r.phases(), firstStep; r.phase < uint64(len(phases)); {
		done, err := phases[r.phase](count)
		if err != nil {
			return err
		}
		if count = min(2*count, lastStep); done {
			r.phase, r.cursor, count = r.phase+1, 0, firstStep
		}
		if r.phase < uint64(len(phases)) {
			between()
		}
	}
	return r.failure
}

// next returns up to count of a list's items from the cursor on, and moves the cursor past them.
func next[T any](r *round, list []T, count int) (some []T, last bool) {
	rest := list[min(r.cursor, uint64(len(list))):]
	some = rest[:min(count, len(rest))]
	r.cursor += uint64(len(some))
	return some, len(some) == len(rest)
}

// listRevoked comes first, so that the listing finds every entry that these revocations cover.
func (r *round) listRevoked(int) (done bool, err error) {
	// To drop them takes a new epoch, after which every node fetches its copies again. So jobs let them pile up.
	if r.revoked, err = r.store.Revocations(); r.policy.automatic && len(r.revoked) < manyRevocations {
		r.revoked = nil
	}
	if r.revoked = pinForeign(r.store, r.revoked, r.policy); len(r.revoked) > 0 && r.listed { // the given list is older than the revocations, so it will not do
		r.items, r.listed = nil, false
	}
	return true, err
}

// listShards has the next shard's number as its cursor.
func (r *round) listShards(count int) (done bool, err error) {
	shards, err := r.store.Shards()
	if err != nil {
		return false, fmt.Errorf("cannot list the store: %w", err)
	}
	shards = slices.DeleteFunc(shards, func(shard byte) bool { return uint64(shard) < r.cursor })
	if done = len(shards) <= count; !done {
		shards, r.cursor = shards[:count], uint64(shards[count])
	}
	var visit store.Visitor
	if !r.listed {
		visit = func(ref entry.Ref, size int64, stored time.Time) {
			r.items = append(r.items, inventory.Item{Ref: ref, Size: size, Used: stored})
		}
	}
	found, err := r.store.Survey(shards, visit)
	r.hints = append(r.hints, found.Hints...)
	r.sweep(append(olderThan(leftoverAge, found.Leftovers), found.Duplicates...))
	if done && err == nil && !r.listed {
		err = r.store.WalkPacks(visit)
		r.items = lastOfEach(r.items) // an entry that was packed meanwhile shows twice
	}
	if err != nil {
		return false, fmt.Errorf("cannot list the store: %w", err)
	}
	return done, nil
}

func lastOfEach(items []inventory.Item) (once []inventory.Item) {
	places := placesOf(items)
	for i, item := range items {
		if places[item.Ref] == i {
			once = append(once, item)
		}
	}
	return once
}

func placesOf(items []inventory.Item) map[entry.Ref]int {
	places := make(map[entry.Ref]int, len(items))
	for i, item := range items {
		places[item.Ref] = i
	}
	return places
}

// listJournals has the next journal's id as its cursor. A command has listed them already, with those on its node.
func (r *round) listJournals(count int) (done bool, err error) {
	if !r.policy.automatic {
		return true, nil
	}
	files, following, err := r.store.JournalsFrom(entry.ID(r.cursor), 8*count)
	r.journals, r.cursor = append(r.journals, files...), uint64(following)
	return following == 0, err
}

func (r *round) findRoom(int) (bool, error) {
	slices.SortStableFunc(r.journals, newestFirst)
	keep, bytes := journalsToKeep(r.journals, r.policy)
	r.keep, r.room = uint64(keep), r.policy.MaxSize-min(bytes, r.policy.MaxSize/4)
	if r.policy.automatic && r.total() > r.room-r.room/20 {
		r.room -= r.room / 10
	}
	r.carried = make([]bool, len(r.items))
	return true, nil
}

func (r *round) trimRecipes(int) (bool, error) {
	files, err := r.store.RecipeFiles()
	r.room -= min(recipe.Size(files), r.policy.MaxSize/20, recipe.MaxBytes)
	if err == nil && !r.policy.DryRun {
		err = recipe.Trim(r.store, files, recipe.Room(r.policy.MaxSize), func() map[string]bool {
			keys := make(map[string]bool, len(r.items))
			for _, item := range r.items {
				keys[recipe.KeyOf(item.Key)] = true
			}
			return keys
		})
	}
	if err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) { // the next round will have room
		r.failure = cmp.Or(r.failure, fmt.Errorf("cannot trim the recipes: %w", firstPathError(err)))
	}
	return true, nil
}

func (r *round) total() int64 { return (&inventory.Inventory{Items: r.items}).Total().Bytes }

// readJournals takes each entry's last use from the journals, newest first, unless nothing depends on that.
// Access times would not do: most clusters keep none.
func (r *round) readJournals(count int) (done bool, err error) {
	if r.total() <= r.room && r.policy.UsedAfter.IsZero() && r.keep >= uint64(len(r.journals)) {
		return true, nil
	}
	if r.places == nil {
		r.places = placesOf(r.items)
		r.progress.Stage("reading journals", len(r.journals))
	}
	first := r.cursor
	files, done := next(r, r.journals, max(count/firstStep, 1)) // a journal is a thousand times the work of a name
	for i := 0; i < len(files) && err == nil; i++ {
		err = (&journal.History{Files: files[i : i+1]}).Each(journal.Scope{}, func(event journal.Event) {
			ref, _ := event.Ref()
			if place, found := r.places[ref]; found && event.Kind != journal.Revoked && event.Time.After(r.items[place].Used) {
				r.items[place].Used, r.carried[place] = event.Time, first+uint64(i) >= r.keep
			}
		})
		r.progress.Add(1)
	}
	return done, err
}

func (r *round) choose(int) (bool, error) {
	carried := map[entry.Ref]bool{}
	for i, item := range r.items {
		carried[item.Ref] = r.carried[i]
	}
	r.items, r.doomed = choose(r.items, r.room, r.policy.UsedAfter, r.revoked)
	r.items, r.carried = slices.DeleteFunc(r.items, func(item inventory.Item) bool { return !carried[item.Ref] }), nil
	r.hints, r.journals = oldHints(r.hints, r.policy), r.journals[min(r.keep, uint64(len(r.journals))):]
	r.progress.Stage("removing entries", len(r.doomed))
	return true, nil
}

func (r *round) removeEntries(count int) (bool, error) {
	// The entries of one pack lie together, and go in one step so that it is written once.
	for end := int(min(r.cursor, uint64(len(r.doomed)))) + count; end < len(r.doomed) && r.inOnePack(r.doomed[end-1], r.doomed[end]); end++ {
		count++
	}
	items, done := next(r, r.doomed, count)
	unwanted := &inventory.Inventory{Store: r.store, Items: slices.Clone(items)}
	// Selecting with no filter spares, and counts, the entries that a newer jitonce wrote.
	r.result.Newer += unwanted.Select(inventory.Filter{}, nil)
	for _, item := range unwanted.Items {
		r.result.Removed.Add(item.Size)
	}
	var err error
	switch {
	case r.policy.DryRun || len(unwanted.Items) == 0:
	case r.hurried:
		err = r.store.RemoveQuickly(unwanted.Refs()...)
	default:
		err = unwanted.Remove()
	}
	if r.failure = cmp.Or(r.failure, err); err != nil || r.result.Newer > 0 {
		r.revoked = nil // a revoked entry may have stayed
	}
	r.progress.Add(len(items))
	return done, nil
}

func (r *round) inOnePack(a, b inventory.Item) bool {
	first, size := r.store.PackOf(a.Ref)
	second, _ := r.store.PackOf(b.Ref)
	return size > 0 && first == second
}

// carryUses copies to a new journal the last uses that only the old ones know of.
func (r *round) carryUses(int) (bool, error) {
	var uses []journal.Event
	for _, item := range r.items {
		uses = append(uses, journal.Event{Kind: journal.Use, Time: item.Used, Key: item.Key.String(), Entry: item.ID.String()})
	}
	if len(uses) > 0 && !r.policy.DryRun {
		_ = journal.Write(r.store, uses) // on a full disk, the room matters more than the order of later evictions
	}
	r.items, r.doomed = nil, nil
	return true, nil
}

func (r *round) removeFiles(count int) (bool, error) {
	if r.cursor >= uint64(len(r.journals)) {
		r.cursor -= uint64(len(r.journals))
		hints, done := next(r, r.hints, count)
		r.cursor += uint64(len(r.journals))
		r.sweep(hints)
		return done, nil
	}
	journals, _ := next(r, r.journals, count)
	if r.result.Journals += len(journals); !r.policy.DryRun {
		if _, err := store.RemoveAll(journals); err != nil {
			r.failure = cmp.Or(r.failure, fmt.Errorf("cannot remove a journal: %w", firstPathError(err)))
		}
	}
	return false, nil
}

func (r *round) tidy(int) (bool, error) {
	r.hints, r.journals = nil, nil
	leftovers, err := r.store.OtherLeftovers()
	r.sweep(olderThan(leftoverAge, leftovers))
	for _, files := range r.store.Bisections() {
		if folder := files[len(files)-1:]; time.Since(folder[0].Modified) > bisectionAge {
			r.sweep(files[:len(files)-1])
			r.sweep(folder)
		}
	}
	if !r.policy.DryRun {
		err = cmp.Or(err, r.store.TidyPacks(!r.hurried))
	}
	r.failure = cmp.Or(r.failure, err)
	return true, nil
}

// purgeRevoked voids the nodes' copies of the revoked entries, which are all that the revocations still guard against.
func (r *round) purgeRevoked(int) (bool, error) {
	if len(r.revoked) == 0 || r.policy.DryRun {
		return true, nil
	}
	var sure bool
	var err error
	if !r.hurried {
		sure, err = r.store.Purge(r.revoked)
	}
	if !sure {
		r.revoked = nil
	}
	return true, err
}

func (r *round) forgetRevoked(count int) (bool, error) {
	refs, done := next(r, r.revoked, count)
	if r.result.Leftovers += len(refs); r.policy.DryRun {
		return done, nil
	}
	return done, r.store.Forget(refs)
}

// sweep ignores failures. A lease's folder goes only if it is empty, so nothing that somebody put there is lost.
func (r *round) sweep(files []store.File) {
	removed := len(files)
	if !r.policy.DryRun {
		removed, _ = store.RemoveAll(files)
	}
	r.result.Leftovers += removed
}

func olderThan(age time.Duration, files []store.File) []store.File {
	return slices.DeleteFunc(files, func(file store.File) bool { return time.Since(file.Modified) <= age })
}
