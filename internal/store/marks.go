package store

import (
	"errors"
	"maps"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
)

// Marks tell a node which of its copies of a store's entries are no longer good.
type Marks struct {
	Epoch   string // copies that were made under another epoch are void
	Revoked map[entry.Ref]bool
}

// Marks checks that the store can be trusted, and reads its marks. Call it at the start of each job.
// With create, it makes the store if there is none; without, the error is then fs.ErrNotExist.
func (s *Store) Marks(create bool) (Marks, error) {
	s.packs.expire()
	if s.IsRemote() { // it has no owners to check, and an epoch shows that it exists
		if marks, err := s.readMarks(); err != nil || marks.Epoch != "" {
			return marks, err
		}
	}
	if err := s.backend.Check(background, formatFolder, create); err != nil {
		return Marks{}, err
	}
	marks, err := s.readMarks()
	if err == nil && marks.Epoch == "" && create && s.NewEpoch() == nil {
		_ = s.backend.Check(background, packsFolder, true) // a missing folder would cost each lookup a second listing
		return s.readMarks()
	}
	return marks, err
}

func (s *Store) readMarks() (Marks, error) {
	names, err := s.listMarks()
	marks := Marks{latestEpoch(names), refsAmong(names, revokedPrefix)}
	// Marks are dropped just after a new epoch begins. A listing that takes several reads could show the old epoch,
	// and then miss the marks that its copies still need.
	const surelyOneRead = 16
	if err == nil && len(names) > surelyOneRead {
		marks.Epoch, err = s.epoch()
	}
	return marks, err
}

func (s *Store) epoch() (string, error) {
	names, err := s.list(marksFolder, epochPrefix)
	return latestEpoch(names), err
}

func latestEpoch(names []string) (latest string) {
	for _, name := range names {
		if isEpoch(name) {
			latest = max(latest, name)
		}
	}
	return latest
}

func refsAmong(names []string, prefix string) map[entry.Ref]bool {
	refs := map[entry.Ref]bool{}
	for _, name := range names {
		if ref, ok := parseName(name, prefix, "", entry.ParseRef); ok {
			refs[ref] = true
		}
	}
	return refs
}

// Revoke marks one compile as never to be loaded again, from this store or from any copy.
func (s *Store) Revoke(ref entry.Ref) error { return s.mark(markName(revokedPrefix + ref.String())) }

// Pin keeps an entry's revocation for good. That is for one in a read store, which nobody here can remove.
func (s *Store) Pin(ref entry.Ref) error { return s.mark(markName(pinnedPrefix + ref.String())) }

// Revocations lists the revoked entries that are not pinned.
func (s *Store) Revocations() ([]entry.Ref, error) {
	names, err := s.listMarks()
	pinned := refsAmong(names, pinnedPrefix)
	revoked := slices.Collect(maps.Keys(refsAmong(names, revokedPrefix)))
	return slices.DeleteFunc(revoked, func(ref entry.Ref) bool { return pinned[ref] }), err
}

// Forget removes revocations. That is safe only for entries that have gone from the store, after a sure Purge.
func (s *Store) Forget(refs []entry.Ref) error {
	return inParallel(len(refs), func(i int) error { return s.remove(markName(revokedPrefix + refs[i].String())) })
}

// Purge follows a Remove, and makes it final: nodes drop their copies, and no packer brings the entries back.
// It is not sure if it could not read the index of every pack.
//
// A packer may have read an entry before its removal. It checks the epoch between writing its temporary file and
// renaming it. If that check came before the new epoch, Purge either removes that file or finds the pack.
// On a server, a pending pack takes the temporary file's place.
func (s *Store) Purge(refs []entry.Ref) (sure bool, err error) {
	unwanted := setOf(refs)
	for range 10 {
		if err := s.NewEpoch(); err != nil {
			return false, err
		}
		names, err := s.list(packsFolder, "")
		for _, name := range names {
			if isTemporary(name) {
				err = errors.Join(err, s.remove(packsFolder+"/"+name))
			}
		}
		removed, failure := s.removeOutdatedPacks(names)
		if err = errors.Join(err, failure); err != nil {
			return false, err
		}
		if removed { // its writer may have shown it since the listing, and a packer of the new epoch have read it
			continue
		}
		_, members, err := s.packs.current()
		if err != nil || holdersOf(unwanted, members) == nil {
			s.packs.mutex.Lock()
			defer s.packs.mutex.Unlock()
			return err == nil && !s.packs.partial, err
		}
		if err := s.rewriteWithout(unwanted, true); err != nil {
			return false, err
		}
	}
	return false, errors.New("jobs keep packing the entries again; try once more")
}

// removeOutdatedPacks removes the pending packs that were begun under an older epoch. Their writers will see the new one,
// and keep what the packs were to replace. The writer of a later pack would not.
// It reports whether any of them had been written. One that is written later is never shown.
func (s *Store) removeOutdatedPacks(names []string) (removed bool, err error) {
	for _, name := range names {
		if id, begunUnder, pending := parsePendingName(name); pending {
			epoch, err := s.epoch()
			if err == nil && begunUnder < epoch {
				removed = removed || slices.Contains(idsIn(names, packSuffix), id)
				err = s.remove(packName(id))
			}
			if err != nil {
				return false, err
			}
		}
	}
	return removed, nil
}

// NewEpoch makes every node drop its copies of this store's entries, from its next job on.
func (s *Store) NewEpoch() error {
	older, err := s.list(marksFolder, epochPrefix)
	if id := entry.NewID(); err == nil {
		// While the older name stays, the new one counts only if it is the greater.
		if ids := idsBetween(older, epochPrefix, ""); ids != nil {
			id = max(id, slices.Max(ids)+1+id%(1<<24))
		}
		err = s.mark(markName(epochPrefix + id.String()))
	}
	for i := 0; err == nil && i < len(older); i++ {
		if isEpoch(older[i]) {
			err = s.remove(markName(older[i]))
		}
	}
	return err
}
