package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
)

// A lease is the directory KEY.GENERATION.lease, won by mkdir. Beside it, its holder keeps renaming
// the empty file KEY.GENERATION.HOLDER.PULSE.WAITS.beat, so that a listing tells a waiter everything.
const (
	leaseSuffix = ".lease"
	beatSuffix  = ".beat"
	orphanPulse = "orphan"
)

type dirLease struct {
	dir        *Dir
	key        entry.Digest
	generation int
	holder     string
	beats      int
	beatPath   string
}

// Claim implements Store.
func (d *Dir) Claim(key entry.Digest, generation int, holder string) (Lease, error) {
	lease := &dirLease{dir: d, key: key, generation: generation, holder: holder}
	path := lease.stem() + leaseSuffix
	err := d.withParents(path, func() error { return d.mkdir(path) })
	if errors.Is(err, unix.EPERM) { // how sshfs tells the loser
		if state, _ := d.Look(key); state.Lease != nil {
			return nil, ErrHeld
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrHeld
	}
	if err != nil {
		return nil, err
	}
	d.shelf.expire() // Look lists no packs while it sees a lease, so the entry may have been packed unseen
	return lease, nil
}

func (l *dirLease) stem() string {
	return filepath.Join(l.dir.shard(l.key), fmt.Sprintf("%s.%d", l.key, l.generation))
}

func (l *dirLease) Beat(waitsFor []string) error {
	l.beats++
	return l.show(strconv.Itoa(l.beats), waitsFor)
}

func (l *dirLease) Orphan() error { return l.show(orphanPulse, nil) }

func (l *dirLease) show(pulse string, waitsFor []string) error {
	waitsFor = waitsFor[:min(len(waitsFor), MaxWaitsFor)]
	next := fmt.Sprintf("%s.%s.%s.%s%s", l.stem(), l.holder, pulse, strings.Join(waitsFor, "-"), beatSuffix)
	err := fs.ErrNotExist
	if l.beatPath != "" {
		err = rename(l.beatPath, next)
	}
	if isGone(err) {
		err = l.dir.touch(next)
	}
	if err == nil {
		l.beatPath = next
	}
	return err
}

// Release also clears the generations that this one took over from, oldest first.
func (l *dirLease) Release() error {
	var failures error
	if l.generation > 0 {
		names, err := l.dir.namesFor(l.key)
		failures = err
		for _, name := range names {
			if part, ok := parseLeaseName(name); ok && part.Generation < l.generation {
				failures = errors.Join(failures, remove(filepath.Join(l.dir.shard(l.key), name)))
			}
		}
	}
	failures = errors.Join(failures, remove(l.stem()+leaseSuffix))
	if l.beatPath != "" {
		failures = errors.Join(failures, remove(l.beatPath))
	}
	return failures
}

// latestLease reads the lease from one key's names. A beat counts only beside its directory.
func latestLease(names []string) *LeaseState {
	slices.Sort(names)
	var latest *LeaseState
	for _, name := range names {
		if part, ok := parseLeaseName(name); ok && part.Pulse == "" && (latest == nil || part.Generation > latest.Generation) {
			latest = &part
		}
	}
	for _, name := range names {
		part, ok := parseLeaseName(name)
		if ok && latest != nil && part.Generation == latest.Generation && part.Pulse != "" {
			// Of two beats, one was left by a dead holder. Only time tells which.
			if latest.Pulse != "" {
				waitsFor := append(latest.WaitsFor, part.WaitsFor...)
				part = LeaseState{Generation: part.Generation, Pulse: latest.Pulse + part.Pulse, WaitsFor: waitsFor}
			}
			latest = &part
		}
	}
	return latest
}

// parseLeaseName reads a lease directory's name, which has no pulse, or a beat's.
func parseLeaseName(name string) (LeaseState, bool) {
	isBeat := strings.HasSuffix(name, beatSuffix)
	if !isBeat && !strings.HasSuffix(name, leaseSuffix) {
		return LeaseState{}, false
	}
	words := strings.Split(name, ".")
	_, keyErr := entry.ParseDigest(words[0])
	generation, err := strconv.ParseUint(words[1], 10, 30)
	state := LeaseState{Generation: int(generation)}
	switch {
	case keyErr != nil || err != nil:
		return LeaseState{}, false
	case isBeat && len(words) == 6 && words[3] != "":
		state.Holder, state.Pulse, state.Orphaned = words[2], words[3], words[3] == orphanPulse
		state.WaitsFor = strings.FieldsFunc(words[4], func(r rune) bool { return r == '-' })
		return state, true
	}
	return state, !isBeat && len(words) == 3
}
