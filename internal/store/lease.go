package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
)

// A Lease is the right to compile a key while others wait. Only one goroutine may use it at a time.
//
// It is the name KEY.GENERATION.lease, which one claimant wins. A waiter takes over by claiming the next generation.
// Beside it the holder keeps replacing the empty name KEY.GENERATION.HOLDER.PULSE.WAITS.beat. Everything is
// in the names, so that one listing tells a waiter all that it needs.
type Lease struct {
	store      *Store
	key        entry.Digest
	generation int
	holder     string
	beats      int
	beatName   string
}

// LeaseState is what a waiter sees of the latest generation of a lease.
type LeaseState struct {
	Generation int
	Holder     string   // empty until the first beat
	Pulse      string   // changes while the holder lives
	Orphaned   bool     // the holder's agent invites a waiter to take over
	WaitsFor   []string // short keys that the holder waits for, directly or through other holders
}

const (
	orphanPulse = "orphan"
	// MaxWaitsFor bounds the keys that a beat can carry.
	MaxWaitsFor = 10
)

// ShortKey is how a key appears in WaitsFor. A collision costs one compile.
func ShortKey(key entry.Digest) string { return key.String()[:8] }

// Claim takes a generation of a key's lease, or returns ErrHeld.
func (s *Store) Claim(key entry.Digest, generation int, holder string) (*Lease, error) {
	lease := &Lease{store: s, key: key, generation: generation, holder: holder}
	if err := s.backend.Claim(background, lease.name(leaseSuffix)); errors.Is(err, fs.ErrExist) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, err
	}
	// While a lease exists, Lookup reuses its list of packs. The previous holder may since have stored the entry
	// and packed it, so refresh the list.
	s.packs.expire()
	return lease, nil
}

func (l *Lease) name(suffix string) string {
	return keyName(l.key, "."+strconv.Itoa(l.generation)+suffix)
}

// Beat shows that the holder lives, and what it waits for.
func (l *Lease) Beat(waitsFor []string) error {
	l.beats++
	return l.show(strconv.Itoa(l.beats), waitsFor)
}

// Orphan invites one waiter to take over.
func (l *Lease) Orphan() error { return l.show(orphanPulse, nil) }

func (l *Lease) show(pulse string, waitsFor []string) error {
	waitsFor = waitsFor[:min(len(waitsFor), MaxWaitsFor)]
	next := l.name(fmt.Sprintf(".%s.%s.%s%s", l.holder, pulse, strings.Join(waitsFor, "-"), beatSuffix))
	err := l.store.backend.Mark(background, next, l.beatName)
	if err == nil {
		l.beatName = next
	}
	return err
}

// Release ends the lease, and clears the generations that it took over from.
// Waiters that then find no entry all compile for themselves.
func (l *Lease) Release() (err error) {
	var names, older []string
	if l.generation > 0 {
		older, err = l.store.list(shard(l.key), l.key.String())
	}
	for _, name := range older {
		if part, ok := parseLeaseName(name); ok && part.Generation < l.generation {
			names = append(names, shard(l.key)+"/"+name)
		}
	}
	if names = append(names, l.name(leaseSuffix)); l.beatName != "" {
		names = append(names, l.beatName)
	}
	return errors.Join(err, l.store.remove(names...))
}

// latestLease reads the lease from one key's names. A beat counts only beside the lease of its generation.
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

// parseLeaseName reads a lease's name, which has no pulse, or a beat's.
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
