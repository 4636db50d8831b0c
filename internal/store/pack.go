package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	maxPackSize   = 64 << 20
	maxPackedSize = 1 << 20 // a larger entry is a large read already
	fewFiles      = 3       // a job whose entries are in no more files is left as it is
)

// A Packing is a plan to gather entries into fewer files.
type Packing struct {
	dir      *Dir
	loose    []member
	replaced []*pack
	without  map[entry.Ref]bool
}

// PlanPacking plans to gather the entries that one job used, in that order, and to drop the discarded ones.
// It returns nil if there is too little to gain. With fewer than minLoose entries outside packs, none of those move.
func (d *Dir) PlanPacking(used []entry.Ref, minLoose int) (*Packing, error) {
	packs, members, err := d.shelf.current()
	if err != nil {
		return nil, err
	}
	d.shelf.mutex.Lock()
	plan := &Packing{dir: d, without: maps.Clone(d.shelf.discarded)}
	d.shelf.mutex.Unlock()

	touched := map[entry.ID]*pack{}
	for _, ref := range used {
		if m := d.shelf.locate(ref); m != nil {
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

func (p *Packing) measureLoose() {
	for i, m := range p.loose {
		if info, err := os.Lstat(p.dir.entryPath(m.ref)); err == nil {
			p.loose[i].size, p.loose[i].modified = info.Size(), info.ModTime().UnixNano()
		}
	}
}

func (p *Packing) mergeSmallest(packs map[entry.ID]*pack) {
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
func (p *Packing) replaceHolders(members []*member) {
	seen := map[*pack]bool{}
	for _, old := range p.replaced {
		seen[old] = true
	}
	for _, m := range members {
		if p.without[m.ref] && !seen[m.pack] {
			seen[m.pack], p.replaced = true, append(p.replaced, m.pack)
		}
	}
}

// Run may be killed at any point, and may race with another: no file goes until its entries are in a new one,
// and the worst outcome is an entry that is stored twice.
func (p *Packing) Run() error {
	return errors.Join(p.move(), p.dir.RemoveDamagedPacks(), p.dir.writeCatalog())
}

// runApart writes each pack by itself, which keeps jobs' entries apart and needs little room.
// A pack that a full disk leaves no room to write again goes whole: its entries only cost compiles.
func (p *Packing) runApart() (err error) {
	for _, old := range p.replaced {
		failure := (&Packing{dir: p.dir, replaced: []*pack{old}, without: p.without}).move()
		if errors.Is(failure, unix.ENOSPC) || errors.Is(failure, unix.EDQUOT) {
			failure = remove(p.dir.shelf.path(old.id, packSuffix))
		}
		err = errors.Join(err, failure)
	}
	_ = p.dir.writeCatalog() // readers manage without
	return err
}

func (p *Packing) move() error {
	d := p.dir
	var sources []member
	for _, old := range p.replaced {
		sources = append(sources, old.members...)
	}
	sound, err := p.soundAmong(append(sources, p.loose...))
	for len(sound) > 0 && err == nil {
		count := fitting(sound)
		err, sound = d.writePack(sound[:count]), sound[count:]
	}
	if err != nil {
		return err
	}
	for _, m := range p.loose {
		err = errors.Join(err, remove(d.entryPath(m.ref)))
	}
	for _, old := range p.replaced {
		err = errors.Join(err, remove(d.shelf.path(old.id, packSuffix)))
	}
	return err
}

// soundAmong leaves out what is unwanted, repeated, damaged or gone. Any other failure might pass, so it is an error.
func (p *Packing) soundAmong(sources []member) (sound []member, err error) {
	seen := map[entry.Ref]bool{}
	for _, m := range sources {
		if p.without[m.ref] || seen[m.ref] {
			continue
		}
		err := p.dir.withMember(m, func(r io.Reader) error {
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

func (d *Dir) withMember(m member, use func(io.Reader) error) error {
	r, _, err := d.openAt(m)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r)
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

func (d *Dir) writePack(sources []member) error {
	fresh := newPack(entry.NewID(), slices.Clone(sources))
	return d.publishDurably(d.shelf.path(fresh.id, packSuffix), func(w io.Writer) error {
		if _, err := w.Write(fresh.encodeIndex()); err != nil {
			return err
		}
		for _, m := range sources {
			err := d.withMember(m, func(r io.Reader) error {
				_, err := io.CopyN(w, r, m.size)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// writeCatalog lets a reader learn of all the packs from one file.
func (d *Dir) writeCatalog() error {
	older, err := d.list(d.path(packsFolder))
	if err != nil {
		return err
	}
	packs, _, err := d.shelf.current()
	if err == nil && len(packs) > 1 {
		err = d.publish(d.shelf.path(entry.NewID(), catalogSuffix), func(w *os.File) error {
			buffered := bufio.NewWriterSize(w, 256<<10)
			for _, p := range packs {
				if p != nil {
					_, _ = buffered.Write(p.encodeIndex()) // Flush reports it
				}
			}
			return buffered.Flush()
		})
	}
	for _, id := range idsIn(older, catalogSuffix) {
		err = errors.Join(err, remove(d.shelf.path(id, catalogSuffix)))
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

// DamagedPacks returns the paths of the packs whose entries are lost, since their index cannot be read.
func (d *Dir) DamagedPacks() (paths []string, err error) {
	packs, _, err := d.shelf.current()
	for _, id := range damagedAmong(packs) {
		paths = append(paths, d.shelf.path(id, packSuffix))
	}
	slices.Sort(paths)
	return paths, err
}

// RemoveDamagedPacks removes what DamagedPacks finds.
func (d *Dir) RemoveDamagedPacks() error {
	paths, err := d.DamagedPacks()
	for _, path := range paths {
		err = errors.Join(err, remove(path))
	}
	return err
}

// HasDiscarded reports whether a Packing has something to drop, as far as this Dir already knows.
func (d *Dir) HasDiscarded() bool {
	d.shelf.mutex.Lock()
	defer d.shelf.mutex.Unlock()
	return len(d.shelf.discarded)+len(damagedAmong(d.shelf.packs)) > 0
}

// PackOf names the pack that an entry is in, if it is in one, and gives that pack's size.
func (d *Dir) PackOf(ref entry.Ref) (id entry.ID, size int64, packed bool) {
	if m := d.shelf.locate(ref); m != nil {
		return m.pack.id, m.pack.size(), true
	}
	return 0, 0, false
}

// CopyPack copies a whole pack from another store, in a few large reads. Its entries are verified when they are loaded.
func (d *Dir) CopyPack(from *Dir, id entry.ID, size int64) error {
	r, err := from.shelf.read(id, 0, size)
	if err != nil {
		return err
	}
	defer r.Close()
	defer d.shelf.expire()
	return d.publish(d.shelf.path(id, packSuffix), func(w *os.File) error {
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, r, make([]byte, min(size, largeTransfer)))
		return err
	})
}
