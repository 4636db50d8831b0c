package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
)

var errNewEpoch = errors.New("entries were removed from the store while a pack was being written")

// A packing is a plan to write loose entries and the members of older packs into one new pack.
type packing struct {
	store    *Store
	epoch    string // from before anything was listed or read
	loose    []looseEntry
	replaced []*pack
	without  map[entry.Ref]bool
}

// newPacking returns an empty plan, and brings the list of packs up to date.
func (s *Store) newPacking() (*packing, error) {
	epoch, err := s.epoch()
	if err == nil {
		_, _, err = s.packs.current()
	}
	return &packing{store: s, epoch: epoch, without: s.packs.discards()}, err
}

// move writes the new pack, and then removes what it replaces.
func (p *packing) move() error {
	s := p.store
	var members []member
	var names []string
	for _, old := range p.replaced {
		members, names = append(members, old.members...), append(names, packName(old.id))
	}
	members, err := p.soundAmong(members)
	if err != nil {
		return err
	}
	var tail [][]byte
	for _, loose := range p.loose {
		if names = append(names, entryName(loose.ref)); loose.data != nil {
			members, tail = append(members, loose.member), append(tail, loose.data)
		}
	}
	if len(members) > maxPackEntries { // tiny entries, in packs that are full by their count
		return nil
	}
	if len(members) > 0 {
		if err := p.publish(s.packs.nextID(), members, tail); err != nil {
			return err
		}
	}
	return inParallel(len(names), func(i int) error { return s.remove(names[i]) })
}

// publish writes a pack that counts only if no Purge has begun since its entries were read.
//
// In a directory, Purge stops it by removing its temporary file. A server has none, and may finish a write long after
// the writer has died. So there an empty name hides the pack until the epoch has been checked again.
func (p *packing) publish(id entry.ID, members []member, tail [][]byte) error {
	s, pending := p.store, pendingName(id, p.epoch)
	if s.IsRemote() {
		if err := s.mark(pending); err != nil {
			return err
		}
	}
	err := p.write(id, members, tail)
	if err == nil {
		err = p.checkEpoch()
	}
	if errors.Is(err, errNewEpoch) {
		return errors.Join(err, s.remove(packName(id)))
	} else if err != nil || !s.IsRemote() {
		return err
	}
	if err := s.remove(pending); err != nil {
		return err
	}
	return p.checkEpoch() // a Purge may just have removed the pack, and what it replaces must then stay
}

// checkEpoch fails if an entry may have been removed since it was read, and so must not come back. See Purge.
func (p *packing) checkEpoch() error {
	epoch, err := p.store.epoch()
	if err == nil && epoch != p.epoch {
		return errNewEpoch
	}
	return err
}

// holdersOf returns the packs that hold any of some entries.
func holdersOf(refs map[entry.Ref]bool, members []*member) (packs []*pack) {
	for i := 0; i < len(members) && len(refs) > 0; i++ {
		if m := members[i]; refs[m.ref] && !slices.Contains(packs, m.pack) {
			packs = append(packs, m.pack)
		}
	}
	return packs
}

// rewriteWithout takes entries out of their packs. It writes each pack by itself, which keeps jobs' entries apart and
// needs little room. If the disk is too full even for that and mustGo is set, it removes the old pack whole.
func (s *Store) rewriteWithout(unwanted map[entry.Ref]bool, mustGo bool) (err error) {
	for range 3 {
		var plan *packing
		if plan, err = s.newPacking(); err != nil {
			return err
		}
		plan.without = unwanted
		_, members := s.packs.known()
		holders := holdersOf(unwanted, members)
		for _, old := range holders {
			plan.replaced = []*pack{old}
			failure := plan.move()
			if mustGo && isFull(failure) {
				failure = s.remove(packName(old.id))
			}
			err = errors.Join(err, failure)
		}
		if holders != nil {
			_ = s.writeCatalog() // readers manage without
		}
		if !isGone(err) && !errors.Is(err, errNewEpoch) { // those two come of a race with another remover
			break
		}
	}
	return err
}

// removeRepeats takes out of each pack the entries that a later pack holds too, as it does after a merge that was
// killed or that raced with another. With onlyWhole, it leaves the packs that it would have to write again.
func (s *Store) removeRepeats(onlyWhole bool) error {
	plan, err := s.newPacking()
	if err != nil {
		return err
	}
	_, members := s.packs.known()
	repeats := map[*pack]map[entry.Ref]bool{}
	for i := 1; i < len(members); i++ {
		if m := members[i]; m.ref == members[i-1].ref && m.pack != members[i-1].pack {
			if repeats[m.pack] == nil {
				repeats[m.pack] = map[entry.Ref]bool{}
			}
			repeats[m.pack][m.ref] = true
		}
	}
	for old, without := range repeats {
		if plan.replaced, plan.without = []*pack{old}, without; !onlyWhole || len(without) == len(old.members) {
			err = errors.Join(err, plan.move())
		}
	}
	return err
}

// TidyPacks removes the damaged packs and those that later ones replace, and writes the catalog if that is needed.
// If thorough, it also writes again the packs that repeat only some entries.
func (s *Store) TidyPacks(thorough bool) error {
	before, err := s.list(packsFolder, "")
	err = errors.Join(err, s.RemoveDamagedPacks(), s.removeRepeats(!thorough))
	after, _ := s.list(packsFolder, "")
	if len(idsIn(after, catalogSuffix)) > 1 || !slices.Equal(idsIn(before, packSuffix), idsIn(after, packSuffix)) {
		_ = s.writeCatalog()
	}
	return err
}

// soundAmong leaves out what is unwanted, repeated, damaged or gone.
// Any other failure may be temporary, and leaving the entry out would lose it, so that is an error.
func (p *packing) soundAmong(sources []member) (sound []member, err error) {
	seen := map[entry.Ref]bool{}
	for _, m := range sources {
		if p.without[m.ref] || seen[m.ref] {
			continue
		}
		err := p.store.readMember(m, func(r io.Reader, _ int64) error {
			_, err := entry.Verify(r, m.size)
			return err
		})
		if err == nil || errors.Is(err, entry.ErrNewer) {
			seen[m.ref], sound = true, append(sound, m)
		} else if !isGone(err) && !errors.Is(err, entry.ErrDamaged) {
			return nil, err
		}
	}
	return sound, nil
}

// write saves durably, since the files that the pack replaces are removed next.
// The last members are those whose bytes are in tail. It reads the others from their packs.
func (p *packing) write(id entry.ID, sources []member, tail [][]byte) error {
	s, fresh := p.store, newPack(id, slices.Clone(sources))
	r, w := io.Pipe()
	var writer sync.WaitGroup
	defer writer.Wait()
	defer r.Close() // which stops the writer, if Save has failed
	writer.Go(func() {
		buffered := bufio.NewWriterSize(w, int(min(fresh.size(), 1<<20)))
		_, err := buffered.Write(fresh.encodeIndex())
		for i := 0; err == nil && i < len(sources)-len(tail); i++ {
			err = s.readMember(sources[i], func(r io.Reader, _ int64) error {
				_, err := io.CopyN(struct{ io.Writer }{buffered}, r, sources[i].size)
				return err
			})
		}
		for _, data := range tail {
			_, _ = buffered.Write(data) // Flush returns the error
		}
		// Once Save has taken the bytes, its temporary file exists. It renames that only if this check passes.
		if err = cmp.Or(err, buffered.Flush()); err == nil {
			err = p.checkEpoch()
		}
		w.CloseWithError(err)
	})
	return s.backend.Save(background, packName(fresh.id), r, fresh.size(), true)
}

// writeCatalog lets a reader learn of all the packs from one file.
func (s *Store) writeCatalog() error {
	older, err := s.list(packsFolder, "")
	if err != nil {
		return err
	}
	packs, _, err := s.packs.current()
	if err == nil && len(packs) > 1 {
		var indexes []byte
		for _, p := range packs {
			if p != nil {
				indexes = append(indexes, p.encodeIndex()...)
			}
		}
		err = s.save(catalogName(entry.NewID()), indexes)
	}
	for _, id := range idsIn(older, catalogSuffix) {
		err = errors.Join(err, s.remove(catalogName(id)))
	}
	return err
}

func damagedAmong(packs map[entry.ID]*pack) (ids []entry.ID) {
	for id, p := range packs {
		if p == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// DamagedPacks names, for people, the packs whose entries are lost because their index cannot be read.
func (s *Store) DamagedPacks() (names []string, err error) {
	packs, _, err := s.packs.current()
	for _, id := range damagedAmong(packs) {
		names = append(names, path.Base(packName(id)))
	}
	slices.Sort(names)
	return names, err
}

// RemoveDamagedPacks removes what DamagedPacks finds.
func (s *Store) RemoveDamagedPacks() error {
	packs, _, err := s.packs.current()
	for _, id := range damagedAmong(packs) {
		err = errors.Join(err, s.remove(packName(id)))
	}
	return err
}

// HasDiscarded reports whether Pack has something to drop, without asking the backend.
func (s *Store) HasDiscarded() bool {
	s.packs.mutex.Lock()
	defer s.packs.mutex.Unlock()
	return len(s.packs.discarded)+len(damagedAmong(s.packs.packs)) > 0
}

// PackOf returns the id and the size of the pack that holds an entry. The size is 0 if no pack does.
func (s *Store) PackOf(ref entry.Ref) (id entry.ID, size int64) {
	if m := s.packs.locate(ref); m != nil {
		return m.pack.id, m.pack.size()
	}
	return 0, 0
}

// CopyPack copies a whole pack from another store. Its entries are verified when they are loaded.
func (s *Store) CopyPack(from *Store, id entry.ID, size int64) error {
	r, _, err := from.open(packName(id), 0, size)
	if err != nil {
		return err
	}
	defer r.Close()
	defer s.packs.expire()
	return s.backend.Save(background, packName(id), r, size, false)
}
