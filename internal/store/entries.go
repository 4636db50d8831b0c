package store

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
)

// State is what a store has for one key.
type State struct {
	Entries    []entry.Ref // newest first
	Lease      *LeaseState // nil if nobody is compiling it
	Unstorable bool        // see MarkUnstorable
}

// LookupPacked returns a key's entries that are in packs, newest first. It rarely has to ask the backend.
func (s *Store) LookupPacked(key entry.Digest) (refs []entry.Ref) {
	for _, m := range s.packs.find(key) {
		refs = append(refs, m.ref)
	}
	return slices.Compact(refs)
}

// Lookup reports on a key as it is now. While somebody holds the lease it costs one listing, so waiters may repeat it.
func (s *Store) Lookup(key entry.Digest) (State, error) {
	names, err := s.list(shard(key), key.String())
	if err != nil {
		return State{}, err
	}
	state := State{Lease: latestLease(names), Unstorable: slices.Contains(names, key.String()+unstorableSuffix)}
	for _, name := range names {
		if ref, ok := parseEntryName(name); ok {
			state.Entries = append(state.Entries, ref)
		}
	}
	if len(state.Entries) == 0 && state.Lease == nil {
		s.packs.expire() // its entry may just have moved into a pack
	}
	state.Entries = append(state.Entries, s.LookupPacked(key)...)
	slices.SortFunc(state.Entries, compareRefs)
	state.Entries = slices.Compact(state.Entries)
	return state, nil
}

// MayHave is false only if the store has answered, and lacks the entry.
func (s *Store) MayHave(ref entry.Ref) bool {
	state, err := s.Lookup(ref.Key)
	return err != nil || slices.Contains(state.Entries, ref)
}

// Read gives use an entry's bytes, unverified. If the entry has gone, the error is fs.ErrNotExist.
// It follows an entry that moves into a pack or between packs, even during the read, by calling use again.
func (s *Store) Read(ref entry.Ref, use func(r io.Reader, size int64) error) (err error) {
	for range 2 {
		place := cmp.Or(s.packs.locate(ref), &member{ref: ref})
		if err = s.readMember(*place, use); !isGone(err) {
			break
		}
		s.packs.expire()
	}
	return err
}

// readMember reads an entry from its pack or, if it has none, from its own file.
func (s *Store) readMember(m member, use func(r io.Reader, size int64) error) (err error) {
	var r io.ReadCloser
	if m.pack == nil {
		r, m.size, err = s.open(entryName(m.ref), 0, 0)
	} else {
		r, _, err = s.open(packName(m.pack.id), m.offset, m.size)
	}
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r, m.size)
}

// Load returns a verified copy of an entry. A large one is kept in an unnamed file under spoolDir.
func (s *Store) Load(ref entry.Ref, spoolDir string) (e *entry.Entry, err error) {
	err = s.Read(ref, func(r io.Reader, size int64) (err error) {
		e, err = entry.Read(r, size, ref, spoolDir)
		return err
	})
	return e, err
}

// Put publishes an entry, whole or not at all.
func (s *Store) Put(e *entry.Entry) error {
	return s.backend.Save(background, entryName(e.Ref), e.Bytes(), e.Size(), false)
}

// Discard is a quick Remove. An entry in a pack is hidden from this Store at once, and leaves the file at its next
// Pack.
func (s *Store) Discard(ref entry.Ref) error {
	if s.packs.locate(ref) != nil {
		s.packs.discard(ref)
		return nil
	}
	return s.remove(entryName(ref))
}

// Remove deletes entries. It writes their packs again without them, so give it many at once.
func (s *Store) Remove(refs ...entry.Ref) error {
	err := inParallel(len(refs), func(i int) error { return s.remove(entryName(refs[i])) })
	return errors.Join(err, s.rewriteWithout(setOf(refs), true))
}

// RemoveQuickly is a Remove that writes no pack. One goes whole if the entries are half of it or more.
// Otherwise it stays, and so do they.
func (s *Store) RemoveQuickly(refs ...entry.Ref) error {
	err := inParallel(len(refs), func(i int) error { return s.remove(entryName(refs[i])) })
	unwanted := map[*pack]int64{}
	for _, ref := range refs {
		if m := s.packs.locate(ref); m != nil {
			unwanted[m.pack] += m.size
		}
	}
	for p, size := range unwanted {
		if 2*size >= p.size() {
			err = errors.Join(err, s.remove(packName(p.id)))
		}
	}
	return err
}

func setOf(refs []entry.Ref) map[entry.Ref]bool {
	set := make(map[entry.Ref]bool, len(refs))
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}
