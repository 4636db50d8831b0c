package gc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

const (
	maxJournalAge   = 30 * 24 * time.Hour
	maxJournals     = 10_000
	minJournalBytes = 256 << 10
	maxJournalBytes = 256 << 20

	// The user may be about to ask for the statistics of a job that has just run, so its journals get more room.
	recentJournalAge  = time.Hour
	maxRecentJournals = 50_000

	maxNodeJournals     = 1000
	maxNodeJournalBytes = 64 << 20
	// Each agent leaves a journal of the programs that it saw start. Those only serve to name the last job.
	maxStartJournals = 64
)

// journalsToKeep takes files, newest first, and returns how many of them stay and their size.
func journalsToKeep(files []store.File, policy Policy) (count int, bytes int64) {
	if !policy.automatic {
		return journalsWithin(files, policy.MaxSize, 100, maxJournalAge)
	}
	// To remove any takes reading them all, so jobs do it seldom and then remove many.
	if count, bytes = journalsWithin(files, policy.MaxSize, 100, maxJournalAge+maxJournalAge/10); count == len(files) {
		return count, bytes
	}
	return journalsWithin(files, policy.MaxSize, 75, maxJournalAge)
}

func journalsWithin(files []store.File, maxSize, percent int64, maxAge time.Duration) (count int, bytes int64) {
	for i, file := range files {
		age := time.Since(file.Modified)
		maxCount, maxBytes := int64(maxJournals), min(maxSize/10, maxJournalBytes)
		if age <= recentJournalAge {
			maxCount, maxBytes = maxRecentJournals, maxSize/4
		}
		if age > maxAge || int64(i) >= maxCount*percent/100 || bytes+file.Size > max(maxBytes, minJournalBytes)/100*percent {
			return i, bytes
		}
		bytes += file.Size
	}
	return len(files), bytes
}

// TrimNodeJournals bounds the journals that stayed in a node's scratch directory, about all stores together.
func TrimNodeJournals(scratch string) {
	parent := filepath.Dir(journal.NodeLocation(scratch, ""))
	folders, _ := os.ReadDir(parent)
	var files, unwanted []store.File
	for _, folder := range folders {
		s := store.Open(filepath.Join(parent, folder.Name()), backend.Node)
		if found, err := s.Journals(); len(found) > 0 {
			files = append(files, found...)
		} else if err == nil {
			s.RemoveIfEmpty()
		}
	}
	slices.SortFunc(files, newestFirst)
	var count, bytes int64
	for i, file := range files {
		if time.Since(file.Modified) > maxJournalAge || (i >= maxStartJournals && hasOnlyStarts(file)) {
			unwanted = append(unwanted, file)
		} else if count, bytes = count+1, bytes+file.Size; count > maxNodeJournals || bytes > maxNodeJournalBytes {
			unwanted = append(unwanted, file)
		}
	}
	for _, file := range unwanted {
		_ = file.Remove()
	}
}

func hasOnlyStarts(file store.File) bool {
	only := file.Size <= 4*journal.LineSize // a longer one is not worth reading at every trim
	if only {
		_ = (&journal.History{Files: []store.File{file}}).Each(journal.Scope{}, func(event journal.Event) {
			only = only && event.Kind == journal.Start
		})
	}
	return only
}

// firstPathError shortens an error: a store that refuses one removal refuses thousands.
func firstPathError(err error) error {
	if first, ok := errors.AsType[*fs.PathError](err); ok {
		return first
	}
	return err
}
