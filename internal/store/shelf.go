package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	packsFolder   = "packs"
	packSuffix    = ".pack"
	catalogSuffix = ".catalog"

	maxIdlePacks = 8 // kept open for the next entry
)

// A shelf is what a Dir knows of its packs. Packs never change, so only the list of them can be out of date.
type shelf struct {
	dir *Dir

	mutex     sync.Mutex
	listed    bool
	packs     map[entry.ID]*pack // nil for one whose index is damaged
	members   []*member          // of all packs, by compareRefs and then newest pack first
	discarded map[entry.Ref]bool // to be left out when their pack is next written
	open      map[entry.ID]*packFile
}

type packFile struct {
	*os.File
	readers int
}

func newShelf(dir *Dir) *shelf {
	return &shelf{dir: dir, discarded: map[entry.Ref]bool{}, open: map[entry.ID]*packFile{}}
}

func (s *shelf) path(id entry.ID, suffix string) string {
	return s.dir.path(packsFolder, id.String()+suffix)
}

// idsIn returns the ids among names that have a suffix, in rising order.
func idsIn(names []string, suffix string) (ids []entry.ID) {
	for _, name := range names {
		if stem, found := strings.CutSuffix(name, suffix); found {
			if id, err := entry.ParseID(stem); err == nil {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// expire makes the next question list the packs again.
func (s *shelf) expire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.listed = false
}

// update needs the mutex. A pack that cannot be read is passed over, which only costs compiles.
func (s *shelf) update() error {
	const attempts = 3
	for attempt := 0; !s.listed; attempt++ {
		names, err := s.dir.list(s.dir.path(packsFolder))
		if err != nil {
			return err
		}
		packs, raced := s.readIndexes(idsIn(names, packSuffix), idsIn(names, catalogSuffix))
		if !maps.Equal(packs, s.packs) {
			s.arrange(packs)
		}
		s.listed = !raced || attempt == attempts
	}
	return nil
}

// readIndexes reports a race if a pack went after the listing: its entries are then in a later one.
func (s *shelf) readIndexes(ids, catalogs []entry.ID) (packs map[entry.ID]*pack, raced bool) {
	packs = make(map[entry.ID]*pack, len(ids))
	var unknown []entry.ID
	for _, id := range ids {
		if known, found := s.packs[id]; found {
			packs[id] = known
		} else {
			unknown = append(unknown, id)
		}
	}
	var catalog map[entry.ID]*pack
	if len(unknown) > 1 && len(catalogs) > 0 {
		catalog = s.readCatalog(catalogs[len(catalogs)-1])
	}
	for _, id := range unknown {
		if packs[id] = catalog[id]; packs[id] != nil {
			continue
		}
		var err error
		if packs[id], err = s.readOwnIndex(id); err != nil && !errors.Is(err, entry.ErrDamaged) {
			delete(packs, id)
			raced = raced || isGone(err)
		}
	}
	return packs, raced
}

func (s *shelf) readCatalog(id entry.ID) map[entry.ID]*pack {
	file, size, err := s.dir.openTrusted(s.path(id, catalogSuffix))
	if err != nil {
		return nil
	}
	defer file.Close()
	packs := map[entry.ID]*pack{}
	for r := bufio.NewReaderSize(file, int(min(size, 1<<20))); ; {
		p, err := readIndex(r)
		if err != nil {
			return packs
		}
		packs[p.id] = p
	}
}

func (s *shelf) readOwnIndex(id entry.ID) (*pack, error) {
	file, err := s.file(id)
	if err != nil {
		return nil, err
	}
	p, err := readIndex(io.NewSectionReader(file, 0, math.MaxInt64))
	if err == nil && p.id != id {
		return nil, errBadIndex
	}
	return p, err
}

func (s *shelf) arrange(packs map[entry.ID]*pack) {
	s.packs, s.members = packs, nil
	for _, p := range packs {
		for i := 0; p != nil && i < len(p.members); i++ {
			s.members = append(s.members, &p.members[i])
		}
	}
	slices.SortFunc(s.members, func(a, b *member) int {
		return cmp.Or(compareRefs(a.ref, b.ref), cmp.Compare(b.pack.id, a.pack.id))
	})
	s.closeIdle(func(id entry.ID) bool { return packs[id] == nil })
}

// file needs the mutex, and its result is good while that is held or its readers are counted.
func (s *shelf) file(id entry.ID) (*packFile, error) {
	if s.open[id] == nil {
		s.closeIdle(func(entry.ID) bool { return len(s.open) >= maxIdlePacks })
		file, _, err := s.dir.openTrusted(s.path(id, packSuffix))
		if err != nil {
			return nil, err
		}
		s.open[id] = &packFile{File: file}
	}
	return s.open[id], nil
}

func (s *shelf) closeIdle(unwanted func(entry.ID) bool) {
	for id, file := range s.open {
		if file.readers == 0 && unwanted(id) {
			file.Close()
			delete(s.open, id)
		}
	}
}

// find returns the members that have a key, newest first, less the discarded ones.
func (s *shelf) find(key entry.Digest) (found []*member, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	err = s.update()
	newest := entry.Ref{Key: key, ID: math.MaxUint64}
	i, _ := slices.BinarySearchFunc(s.members, newest, func(m *member, ref entry.Ref) int { return compareRefs(m.ref, ref) })
	for ; i < len(s.members) && s.members[i].ref.Key == key; i++ {
		if !s.discarded[s.members[i].ref] {
			found = append(found, s.members[i])
		}
	}
	return found, err
}

// locate returns nil for an entry that is in no known pack.
func (s *shelf) locate(ref entry.Ref) *member {
	found, _ := s.find(ref.Key)
	if i := slices.IndexFunc(found, func(m *member) bool { return m.ref == ref }); i >= 0 {
		return found[i]
	}
	return nil
}

// current lists the packs afresh. The results are never changed.
func (s *shelf) current() (map[entry.ID]*pack, []*member, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.listed = false
	err := s.update()
	return s.packs, s.members, err
}

func (s *shelf) discard(ref entry.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.discarded[ref] = true
}

// read opens a stretch of a pack.
func (s *shelf) read(id entry.ID, offset, size int64) (io.ReadCloser, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	file, err := s.file(id)
	if err != nil {
		return nil, err
	}
	file.readers++
	return &packReader{io.NewSectionReader(file, offset, size), s, file}, nil
}

type packReader struct {
	section *io.SectionReader
	shelf   *shelf
	file    *packFile
}

// Read reports a pack that another node has replaced as gone, whatever the filesystem calls it.
func (r *packReader) Read(data []byte) (count int, err error) {
	err = do("read", r.file.Name(), func() error {
		count, err = r.section.Read(data)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		r.shelf.expire()
		if isStale(err) {
			err = fs.ErrNotExist
		}
	}
	return count, err
}

func (r *packReader) Close() error {
	r.shelf.mutex.Lock()
	defer r.shelf.mutex.Unlock()
	r.file.readers--
	return nil
}
