package store

import "github.com/jitonce/jitonce/internal/entry"

// Marks tell a node which of its copies of a store's entries are no longer good.
type Marks struct {
	Epoch   string // copies that were made under another epoch are void
	Revoked map[entry.Ref]bool
}

// Marks checks that the store can be trusted, and reads its marks. Call it at the start of each job.
// With create, it makes the store if there is none; without, the error is then fs.ErrNotExist.
func (s *Store) Marks(create bool) (Marks, error) {
	s.packs.expire()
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
	names, err := s.list(marksFolder, "")
	marks := Marks{Revoked: map[entry.Ref]bool{}}
	for _, name := range names {
		if isEpoch(name) {
			marks.Epoch = max(marks.Epoch, name)
		} else if ref, ok := parseName(name, revokedPrefix, "", entry.ParseRef); ok {
			marks.Revoked[ref] = true
		}
	}
	return marks, err
}

// Revoke marks one compile as never to be loaded again, from this store or from any copy.
func (s *Store) Revoke(ref entry.Ref) error {
	return s.mark(marksFolder + "/" + revokedPrefix + ref.String())
}

// NewEpoch makes every node drop its copies of this store's entries, from its next job on.
func (s *Store) NewEpoch() error {
	older, err := s.list(marksFolder, epochPrefix)
	if err == nil {
		err = s.mark(marksFolder + "/" + epochPrefix + entry.NewID().String())
	}
	for i := 0; err == nil && i < len(older); i++ {
		if isEpoch(older[i]) {
			err = s.remove(marksFolder + "/" + older[i])
		}
	}
	return err
}
