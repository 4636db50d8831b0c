package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/ui"
)

// A file's time comes from the file server's clock, and an event's from its node's.
const clockSkew = 10 * time.Minute

// A File is one agent's journal.
type File struct {
	Path     string
	Size     int64
	Modified time.Time
	mine     bool
}

// A History is the journals about one store.
type History struct {
	Files    []File // newest first
	Progress *ui.Progress
}

// Open lists the journals in a store and in this node's scratch directory. With an error, it has those that it found.
func Open(scratch string, dir *store.Dir) (*History, error) {
	paths, err := Files(scratch, dir)
	h := &History{}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			mine := int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
			h.Files = append(h.Files, File{path, info.Size(), info.ModTime(), mine})
		}
	}
	slices.SortStableFunc(h.Files, func(a, b File) int { return b.Modified.Compare(a.Modified) })
	return h, err
}

// A Scope selects events. The zero Scope selects all.
type Scope struct {
	Job     string
	Session string
	Since   time.Time
}

// Each visits the events in a scope. Those of one process come in the order in which they ended.
func (h *History) Each(scope Scope, visit func(Event)) error {
	inTime := func(event Event) {
		if !event.Time.Before(scope.Since) {
			visit(event)
		}
	}
	return h.eachFile(func(file File) error {
		switch {
		case file.Modified.Add(clockSkew).Before(scope.Since):
			return nil
		case scope.Session != "":
			return ReadSession(file.Path, scope.Session, inTime)
		case scope.Job != "":
			return ReadJob(file.Path, scope.Job, inTime)
		}
		return ReadFile(file.Path, inTime)
	})
}

// eachFile passes over journals that are closed to this user, as those of a group's other members may be.
func (h *History) eachFile(read func(File) error) error {
	h.Progress.Stage("reading journals", len(h.Files))
	for _, file := range h.Files {
		if err := read(file); err != nil && !errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("cannot read a journal: %w", err)
		}
		h.Progress.Add(1)
	}
	return nil
}

// LastJob names this user's job that was active last, or is empty if there is none.
func (h *History) LastJob() (string, error) {
	var last Event
	err := h.eachFile(func(file File) error {
		if !file.mine || file.Modified.Add(clockSkew).Before(last.Time) {
			return nil
		}
		return ReadFile(file.Path, func(event Event) {
			if event.Job != "" && event.Kind != SetAside && event.Time.After(last.Time) {
				last = event
			}
		})
	})
	return last.Job, err
}

// Uses visits each time that an entry was stored or needed.
func (h *History) Uses(visit func(ref entry.Ref, at time.Time)) error {
	return h.eachFile(func(file File) error {
		return ReadFile(file.Path, func(event Event) {
			if ref, err := event.Ref(); err == nil && event.Kind != SetAside {
				visit(ref, event.Time)
			}
		})
	})
}

// KeysOf returns the keys that a job compiled or needed.
func (h *History) KeysOf(job string) (map[entry.Digest]bool, error) {
	keys := map[entry.Digest]bool{}
	err := h.Each(Scope{Job: job}, func(event Event) {
		if key, err := entry.ParseDigest(event.Key); err == nil {
			keys[key] = true
		}
	})
	return keys, err
}

// Knows reports whether any journal mentions a job.
func (h *History) Knows(job string) (known bool, err error) {
	err = h.eachFile(func(file File) error {
		if known {
			return nil
		}
		return ReadJob(file.Path, job, func(Event) { known = true })
	})
	return known, err
}
