package store

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend"
)

const (
	// No job waits this long for a lease or a temporary file on its own node.
	nodeLeftoverAge = 24 * time.Hour
	// A node keeps a revocation only if the store could not take it, or if there are read stores.
	maxNodeRevocations = 10_000
	// After so many agents in a row were cut off, the tier has more files than they live to list.
	hopelessAttempts = 16
)

// A NodeTier is all the stores inside one of a node's own folders.
type NodeTier struct{ all *Store }

// NewNodeTier touches nothing.
func NewNodeTier(folder backend.Backend) NodeTier { return NodeTier{New(folder)} }

// RequestTrim makes a trim due, for this agent or the next.
func (t NodeTier) RequestTrim() error { return t.all.Request(trimming) }

// TrimIsDue reports whether a trim has been requested, and nobody has finished it.
func (t NodeTier) TrimIsDue() bool { return t.all.IsDue(trimming) }

// Trim keeps the stores to limit bytes in all, by removing the files that were read least recently. It also removes
// old leftovers, hints and empty folders. It returns ErrHeld if another agent is trimming.
// It goes by access times, which is good enough for copies: a wrong guess costs a read from the shared store.
func (t NodeTier) Trim(limit int64) error {
	s := t.all
	task, err := s.Begin(trimming)
	if err != nil {
		return err
	}
	defer task.End()
	stores, err := s.list("", "")
	stores = slices.DeleteFunc(stores, func(name string) bool { return name == formatFolder }) // that has our own marks
	if task.Attempt >= hopelessAttempts {
		t.emptyShard(stores, byte(task.Attempt))
	}

	var files, revocations []File
	var visit func(folder, name string) error
	visit = func(folder, name string) error {
		for _, file := range s.appendFile(nil, folder, name) {
			if file.Type.IsDir() {
				_ = s.eachIn(file.name, visit)
			}
			switch suffix := path.Ext(name); {
			case strings.HasPrefix(name, ownerPrefix): // one for each read store
			case strings.HasPrefix(name, revokedPrefix):
				revocations = append(revocations, file)
			case suffix != entrySuffix && suffix != packSuffix && time.Since(file.Modified) > nodeLeftoverAge:
				_ = file.Remove()
			case file.Type.IsRegular() && (file.Size > 0 || isHint(name)):
				files = append(files, file)
			}
		}
		return nil
	}
	for _, name := range stores {
		_ = visit("", name)
	}
	keepLatest(files, limit, func(f File) int64 { return max(f.Size, HintSize) }) // the least that a file takes
	keepLatest(revocations, maxNodeRevocations, func(File) int64 { return 1 })
	return err
}

// keepLatest removes the files that were used least recently, until the others weigh no more than limit.
func keepLatest(files []File, limit int64, weight func(File) int64) {
	var total int64
	for _, file := range files {
		total += weight(file)
	}
	lastUse := func(f File) time.Time { return slices.MaxFunc([]time.Time{f.Read, f.Modified}, time.Time.Compare) }
	slices.SortFunc(files, func(a, b File) int { return lastUse(a).Compare(lastUse(b)) })
	for _, oldest := range files {
		if total > limit && oldest.Remove() == nil {
			total -= weight(oldest)
		}
	}
}

// emptyShard removes a 256th of the loose entries unseen, which makes the next listing that much shorter.
func (t NodeTier) emptyShard(stores []string, number byte) {
	for _, name := range stores {
		folder := name + "/" + shard(entry.Digest{number})
		_ = t.all.eachIn(folder, func(_, name string) error {
			if _, isEntry := parseEntryName(name); isEntry {
				_ = t.all.remove(folder + "/" + name)
			}
			return nil
		})
		_ = t.all.remove(folder)
	}
}
