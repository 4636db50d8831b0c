package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	maxPackSize   = 64 << 20
	maxPackedSize = 1 << 20 // packing saves small reads, so a larger entry gains nothing
	fewFiles      = 3       // a job whose entries are in no more files is left as it is
)

// Pack gathers the entries that a job used into few files, in that order, and drops the discarded ones from their
// packs. It does nothing if there is too little to gain. With fewer than minLoose entries outside packs, none of those
// move.
//
// It returns ErrHeld if another agent is packing for the same job.
// It may be killed at any point, and may race with another: no file goes until its entries are in a new one,
// so the worst outcome is an entry that is stored twice.
func (s *Store) Pack(used []entry.Ref, minLoose int, job string) error {
	if plan, err := s.planPacking(used, minLoose); plan == nil {
		return err
	}
	// One agent packs for the whole job. If it is killed, a later job has a lease of its own.
	lease, err := s.Claim(entry.Key{Runtime: "pack", Parts: map[string]string{"job": job}}.Digest(), 0, "")
	if err != nil {
		return err
	}
	plan, err := s.planPacking(used, minLoose) // another agent may just have finished
	if plan != nil {
		err = errors.Join(plan.move(), s.RemoveDamagedPacks(), s.writeCatalog())
	}
	return errors.Join(err, lease.Release())
}

// A packing is a plan to write loose entries and the members of older packs into new packs.
type packing struct {
	store    *Store
	loose    []member // entries in files of their own
	replaced []*pack
	without  map[entry.Ref]bool
}

// planPacking returns nil if there is nothing to do.
func (s *Store) planPacking(used []entry.Ref, minLoose int) (*packing, error) {
	packs, members, err := s.packs.current()
	if err != nil {
		return nil, err
	}
	s.packs.mutex.Lock()
	plan := &packing{store: s, without: maps.Clone(s.packs.discarded)}
	s.packs.mutex.Unlock()

	touched := map[entry.ID]*pack{}
	for _, ref := range used {
		if m := s.packs.locate(ref); m != nil {
			touched[m.pack.id] = m.pack
		} else {
			plan.loose = append(plan.loose, member{ref: ref})
		}
	}
	if len(plan.loose) >= minLoose && len(plan.loose)+len(touched) > fewFiles {
		plan.measureLoose()
	}
	plan.loose = slices.DeleteFunc(plan.loose, func(m member) bool { return m.size == 0 || m.size > maxPackedSize })
	if len(plan.loose) == 1 || len(touched)+min(len(plan.loose), 1) > fewFiles {
		plan.mergeSmallest(touched)
	}
	if len(plan.loose)+len(plan.replaced) < 2 {
		plan.loose, plan.replaced = nil, nil
	}
	plan.replaceHolders(members)
	if len(plan.loose)+len(plan.replaced)+len(damagedAmong(packs)) == 0 {
		return nil, nil
	}
	return plan, nil
}

func (p *packing) measureLoose() {
	for i, m := range p.loose {
		if info, err := p.store.backend.Stat(background, entryName(m.ref)); err == nil {
			p.loose[i].size, p.loose[i].modified = info.Size, info.Modified.UnixNano()
		}
	}
}

// mergeSmallest adds as many packs as fit into one with the loose entries.
func (p *packing) mergeSmallest(packs map[entry.ID]*pack) {
	room := int64(maxPackSize)
	for _, m := range p.loose {
		room -= m.size
	}
	for _, small := range slices.SortedFunc(maps.Values(packs), func(a, b *pack) int { return cmp.Compare(a.size(), b.size()) }) {
		if room -= small.size(); room >= 0 {
			p.replaced = append(p.replaced, small)
		}
	}
}

// replaceHolders adds the packs that hold an unwanted entry.
func (p *packing) replaceHolders(members []*member) {
	for _, m := range members {
		if p.without[m.ref] && !slices.Contains(p.replaced, m.pack) {
			p.replaced = append(p.replaced, m.pack)
		}
	}
}

// runApart writes each pack by itself, which keeps jobs' entries apart and needs little room.
// If the disk is too full even for that, the old pack is removed whole, which only costs compiles.
func (p *packing) runApart() (err error) {
	for _, old := range p.replaced {
		failure := (&packing{store: p.store, replaced: []*pack{old}, without: p.without}).move()
		if errors.Is(failure, syscall.ENOSPC) || errors.Is(failure, syscall.EDQUOT) {
			failure = p.store.remove(packName(old.id))
		}
		err = errors.Join(err, failure)
	}
	_ = p.store.writeCatalog() // readers manage without
	return err
}

// move writes the new packs, and then removes what they replace.
func (p *packing) move() error {
	s := p.store
	var sources []member
	for _, old := range p.replaced {
		sources = append(sources, old.members...)
	}
	sound, err := p.soundAmong(append(sources, p.loose...))
	for len(sound) > 0 && err == nil {
		count := fitting(sound)
		err, sound = s.writePack(sound[:count]), sound[count:]
	}
	if err != nil {
		return err
	}
	for _, m := range p.loose {
		err = errors.Join(err, s.remove(entryName(m.ref)))
	}
	for _, old := range p.replaced {
		err = errors.Join(err, s.remove(packName(old.id)))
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

// fitting says how many members, from the first on, make one pack.
func fitting(members []member) (count int) {
	for size := int64(0); count < min(len(members), maxPackEntries); count++ {
		if size += members[count].size; size > maxPackSize && count > 0 {
			break
		}
	}
	return count
}

// writePack saves durably, since the files that the pack replaces are removed next.
func (s *Store) writePack(sources []member) error {
	fresh := newPack(entry.NewID(), slices.Clone(sources))
	r, w := io.Pipe()
	var writer sync.WaitGroup
	defer writer.Wait()
	defer r.Close() // which stops the writer, if Save has failed
	writer.Go(func() {
		buffered := bufio.NewWriterSize(w, int(min(fresh.size(), 1<<20)))
		_, err := buffered.Write(fresh.encodeIndex())
		for i := 0; err == nil && i < len(sources); i++ {
			err = s.readMember(sources[i], func(r io.Reader, _ int64) error {
				_, err := io.CopyN(struct{ io.Writer }{buffered}, r, sources[i].size)
				return err
			})
		}
		w.CloseWithError(cmp.Or(err, buffered.Flush()))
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
