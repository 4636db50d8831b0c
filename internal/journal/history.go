package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/ui"
)

// A file's time comes from the file server's clock, and an event's from its node's. They may differ by this much.
const clockSkew = 10 * time.Minute

// A History is the journals about one store.
type History struct {
	Files    []store.File // newest first
	Progress *ui.Progress
	// TrustedOnly passes over the journals that a stranger could have written. An Origin names a program to run.
	TrustedOnly bool
}

// Open lists the journals in a store and in this node's scratch directory. With an error, it has those that it found.
func Open(scratch string, shared *store.Store) (*History, error) {
	var inStore, onNode []store.File
	var storeErr, nodeErr error
	if shared.Location() != "" {
		inStore, storeErr = shared.Journals()
	}
	if scratch != "" {
		onNode, nodeErr = store.Open(NodeLocation(scratch, shared.Location()), backend.Node).Journals()
	}
	h := &History{Files: append(inStore, onNode...)}
	slices.SortStableFunc(h.Files, func(a, b store.File) int { return b.Modified.Compare(a.Modified) })
	return h, errors.Join(storeErr, nodeErr)
}

// A Scope selects events. The zero Scope selects all.
type Scope struct {
	Job        string
	Step, Task string // each narrows Job, if it is set
	Session    string // if it is set, Job is ignored
	Since      time.Time
}

func (s Scope) includes(event Event) bool {
	if s.Session != "" {
		return event.Run() == s.Session && !event.Time.Before(s.Since)
	}
	fits := func(wanted, label string) bool { return wanted == "" || label == wanted }
	return fits(s.Job, event.Job) && fits(s.Step, event.Step) && fits(s.Task, event.Task) && !event.Time.Before(s.Since)
}

// Each visits the events in a scope. Those of one process come in the order in which they ended.
func (h *History) Each(scope Scope, visit func(Event)) error {
	return h.read(scope, func(file store.File) bool { return !file.Modified.Add(clockSkew).Before(scope.Since) }, visit)
}

// read passes over the journals that have gone, and those that are closed to this user.
func (h *History) read(scope Scope, wanted func(store.File) bool, visit func(Event)) error {
	h.Progress.Stage("reading journals", len(h.Files))
	for _, file := range h.Files {
		if h.Progress.Add(1); !wanted(file) {
			continue
		}
		open := file.Open
		if h.TrustedOnly {
			open = file.OpenTrusted
		}
		r, err := open()
		if err == nil {
			err = errors.Join(decode(r, scope, visit), r.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, store.ErrUntrusted) {
			return fmt.Errorf("cannot read a journal: %w", err)
		}
	}
	return nil
}

// decode passes over lines that are cut short or damaged.
func decode(r io.Reader, scope Scope, visit func(Event)) error {
	const maxLine = 32 << 20
	var mention []byte // a line without it is about another job, which is much quicker to see than to parse
	if id := cmp.Or(scope.Session, scope.Job); id != "" {
		mention, _ = json.Marshal(id)
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), mention) {
			continue
		}
		var event Event
		if json.Unmarshal(bytes.Trim(lines.Bytes(), "\x00"), &event) == nil && event.Kind != "" && scope.includes(event) {
			visit(event)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil
	}
	return lines.Err()
}

// LastJob names this user's job that was active last, or is empty if there is none.
func (h *History) LastJob() (string, error) {
	return h.LastJobWith(func(event Event) bool { return event.Kind != Revoked })
}

// LastJobWith is LastJob by some of the events only.
func (h *History) LastJobWith(counts func(Event) bool) (string, error) {
	var last Event
	mayBeLater := func(file store.File) bool { return file.Mine && !file.Modified.Add(clockSkew).Before(last.Time) }
	err := h.read(Scope{}, mayBeLater, func(event Event) {
		if event.Job != "" && counts(event) && event.Time.After(last.Time) {
			last = event
		}
	})
	return last.Job, err
}

// LastUses returns when each of some entries was last stored or needed. The time is zero if no journal says.
func (h *History) LastUses(refs []entry.Ref) (map[entry.Ref]time.Time, error) {
	uses := make(map[entry.Ref]time.Time, len(refs))
	for _, ref := range refs {
		uses[ref] = time.Time{}
	}
	return uses, h.Each(Scope{}, func(event Event) {
		ref, _ := event.Ref()
		if last, wanted := uses[ref]; wanted && event.Kind != Revoked && event.Time.After(last) {
			uses[ref] = event.Time
		}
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
	err = h.read(Scope{Job: job}, func(store.File) bool { return !known }, func(Event) { known = true })
	return known, err
}
