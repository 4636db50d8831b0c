package store

import (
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

// Open returns an entry's bytes, unverified, or fs.ErrNotExist if it has gone.
// It follows an entry that has moved into a pack, or from one pack to another.
func (s *Store) Open(ref entry.Ref) (r io.ReadCloser, size int64, err error) {
	for range 2 {
		place := member{ref: ref}
		if packed := s.packs.locate(ref); packed != nil {
			place = *packed
		}
		if r, size, err = s.openMember(place); !isGone(err) {
			break
		}
		s.packs.expire()
	}
	return r, size, err
}

// openMember opens an entry in its pack or, if it has none, its own file.
func (s *Store) openMember(m member) (io.ReadCloser, int64, error) {
	if m.pack == nil {
		return s.open(entryName(m.ref), 0, 0)
	}
	r, _, err := s.open(packName(m.pack.id), m.offset, m.size)
	return r, m.size, err
}

// Load returns a verified copy of an entry. A large one is kept in an unnamed file under spoolDir.
func (s *Store) Load(ref entry.Ref, spoolDir string) (*entry.Entry, error) {
	r, size, err := s.Open(ref)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	e, err := entry.Read(r, size, ref, spoolDir)
	if err != nil {
		s.packs.expire() // its pack may have been replaced during the read
	}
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
func (s *Store) Remove(refs ...entry.Ref) (failures error) {
	rewrite := packing{store: s, without: map[entry.Ref]bool{}}
	for _, ref := range refs {
		failures = errors.Join(failures, s.remove(entryName(ref)))
		rewrite.without[ref] = true
	}
	_, members, err := s.packs.current()
	if rewrite.replaceHolders(members); len(rewrite.replaced) > 0 {
		err = errors.Join(err, rewrite.runApart())
	}
	return errors.Join(failures, err)
}
