package gc

import (
	"errors"
	"fmt"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	maxJournalAge   = 30 * 24 * time.Hour
	minJournalAge   = time.Hour // its job may still be writing to it
	maxJournals     = 10_000
	minJournalBytes = 1 << 20
	maxJournalBytes = 256 << 20
)

// oldJournals takes files, newest first, and returns those that should go and the size of the others.
func oldJournals(files []store.File, maxSize int64) (old []store.File, keptBytes int64) {
	budget := min(max(maxSize/10, minJournalBytes), maxJournalBytes)
	for i, file := range files {
		age := time.Since(file.Modified)
		if age > maxJournalAge || (age > minJournalAge && (i >= maxJournals || keptBytes+file.Size > budget)) {
			return files[i:], keptBytes
		}
		keptBytes += file.Size
	}
	return nil, keptBytes
}

// retire removes journals, after copying to a new one the last uses that only they know of.
func retire(old []store.File, kept *inventory.Inventory, journals *journal.History) error {
	if len(old) == 0 {
		return nil
	}
	going := journal.History{Files: old, Progress: journals.Progress}
	staying := journal.History{Files: journals.Files[:len(journals.Files)-len(old)], Progress: journals.Progress}
	oldUses, oldErr := going.LastUses(kept.Refs())
	newUses, newErr := staying.LastUses(kept.Refs())
	if err := errors.Join(oldErr, newErr); err != nil {
		return err
	}
	var uses []journal.Event
	for ref, at := range oldUses {
		if at.After(newUses[ref]) {
			uses = append(uses, journal.Event{Kind: journal.Use, Time: at, Key: ref.Key.String(), Entry: ref.ID.String()})
		}
	}
	if len(uses) > 0 {
		_ = journal.Write(kept.Store, uses) // on a full disk, the room matters more than the order of later evictions
	}
	for _, file := range old {
		if err := file.Remove(); err != nil {
			return fmt.Errorf("cannot remove a journal: %w", err)
		}
	}
	return nil
}
