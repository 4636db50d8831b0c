package store

import (
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// A Visitor is told of an entry, its size, and the time when it was stored.
type Visitor func(ref entry.Ref, size int64, stored time.Time)

// Walk visits every entry, those of a pack together.
// An entry that is being packed meanwhile may be visited twice, but is not missed.
func (s *Store) Walk(visit Visitor) error {
	shards, err := s.Shards()
	for some := range slices.Chunk(shards, 4*atOnce) {
		if _, err = s.Survey(some, visit); err != nil {
			break
		}
	}
	if err != nil {
		return err
	}
	return s.WalkPacks(visit)
}

// WalkPacks is the last step of Walk. It must come after every Survey, since entries move into packs but never out.
func (s *Store) WalkPacks(visit Visitor) error {
	packs, _, err := s.packs.current()
	seen := map[entry.Ref]bool{}
	for _, p := range packs {
		for i := 0; p != nil && i < len(p.members); i++ {
			if m := p.members[i]; !seen[m.ref] {
				seen[m.ref] = true
				visit(m.ref, m.size, time.Unix(0, m.modified))
			}
		}
	}
	return err
}

// Shards lists the folders that the loose entries are spread over, in rising order.
func (s *Store) Shards() (shards []byte, err error) {
	names, err := s.list(objectsFolder, "")
	for _, name := range names {
		if number, err := hex.DecodeString(name); err == nil && len(number) == 1 {
			shards = append(shards, number[0])
		}
	}
	slices.Sort(shards)
	return shards, err
}

// Clutter is what lies between the entries.
type Clutter struct {
	Hints      []File
	Leftovers  []File // leases, beats and temporary files; those of live jobs too, so judge them by their age
	Duplicates []File // entries that are in a pack as well
}

// Survey lists some shards. If visit is not nil, it is told of the entries that are in no pack.
func (s *Store) Survey(shards []byte, visit Visitor) (all Clutter, err error) {
	s.packs.expire()
	found, loose := make([]Clutter, len(shards)), make([][]File, len(shards))
	err = inParallel(len(shards), func(i int) error {
		folder := shard(entry.Digest{shards[i]})
		names, err := s.list(folder, "")
		found[i].Hints, found[i].Leftovers = s.filesAmong(folder, names, isHint), s.filesAmong(folder, names, isLeftover)
		for _, name := range names {
			file := File{store: s, name: folder + "/" + name}
			if ref, ok := parseEntryName(name); !ok || ref.Key[0] != shards[i] || err != nil {
				continue
			} else if s.packs.locate(ref) != nil {
				found[i].Duplicates = append(found[i].Duplicates, file)
			} else if visit != nil {
				if file.Info, err = s.backend.Stat(background, file.name); err == nil {
					loose[i] = append(loose[i], file)
				} else if isGone(err) {
					err = nil
				}
			}
		}
		return err
	})
	for i, in := range found {
		all = Clutter{append(all.Hints, in.Hints...), append(all.Leftovers, in.Leftovers...), append(all.Duplicates, in.Duplicates...)}
		for _, file := range loose[i] {
			ref, _ := parseEntryName(path.Base(file.name))
			visit(ref, file.Size, file.Modified)
		}
	}
	return all, err
}

// OtherLeftovers lists the leftovers outside the shards.
func (s *Store) OtherLeftovers() (files []File, failures error) {
	for _, folder := range []string{packsFolder, journalFolder, recipesFolder, marksFolder, ""} {
		names, err := s.list(folder, "")
		wanted := isLeftover
		if folder == "" {
			wanted = isOwnerProbe
		}
		files, failures = append(files, s.filesAmong(folder, names, wanted)...), errors.Join(failures, err)
	}
	return files, failures
}

// isOwnerProbe recognises owner.RANDOM.tmp, by which a backend learns whose a new file is. TryClaims uses it too.
func isOwnerProbe(name string) bool { return isName(name, "owner.", temporarySuffix, entry.ParseID) }

// Bisections lists what each `jitonce bisect` keeps in the store: first its files, and last its folder.
func (s *Store) Bisections() (all [][]File) {
	startsWithNumber := func(name string) bool {
		number, _, _ := strings.Cut(name, ".served.")
		_, err := strconv.ParseUint(number, 10, 64)
		return err == nil
	}
	names, _ := s.list("", bisectPrefix)
	for _, folder := range s.filesAmong("", names, func(name string) bool { return startsWithNumber(name[len(bisectPrefix):]) }) {
		if names, err := s.list(folder.name, ""); err == nil && folder.Type == fs.ModeDir {
			all = append(all, append(s.filesAmong(folder.name, names, startsWithNumber), folder))
		}
	}
	return all
}

func (s *Store) eachIn(folder string, visit func(folder, name string) error) error {
	names, err := s.list(folder, "")
	for i := 0; err == nil && i < len(names); i++ {
		err = visit(folder, names[i])
	}
	return err
}

// A File is one of a store's files that is not an entry: a journal, some recipes, a hint or a leftover.
type File struct {
	backend.Info
	store *Store
	name  string
}

// Open reads the file. It holds no code, so it may be any user's.
func (f File) Open() (io.ReadCloser, error) {
	r, _, err := f.store.backend.OpenUnchecked(background, f.name)
	return r, err
}

// Remove deletes the file. If it is the mark that hides a pack, the pack goes first.
func (f File) Remove() error {
	if id, _, pending := parsePendingName(path.Base(f.name)); pending {
		if err := f.store.remove(packName(id)); err != nil {
			return err
		}
	}
	return f.store.remove(f.name)
}

// appendFile adds a name to a list, unless the file has gone.
func (s *Store) appendFile(files []File, folder, name string) []File {
	name = path.Join(folder, name)
	if info, err := s.backend.Stat(background, name); err == nil {
		return append(files, File{info, s, name})
	}
	return files
}

func (s *Store) filesAmong(folder string, names []string, wanted func(name string) bool) (files []File) {
	for _, name := range names {
		if wanted(name) {
			files = s.appendFile(files, folder, name)
		}
	}
	return files
}

// RemoveAll deletes files, several at a time, and returns how many have gone.
func RemoveAll(files []File) (removed int, err error) {
	var count atomic.Int64
	err = inParallel(len(files), func(i int) error {
		err := files[i].Remove()
		if err == nil {
			count.Add(1)
		}
		return err
	})
	return int(count.Load()), err
}

// Name is what FileNamed finds the file by.
func (f File) Name() string { return f.name }

// FileNamed returns a hint or a journal that was listed earlier. It is false for any other name.
func (s *Store) FileNamed(name string, info backend.Info) (File, bool) {
	folder, base := path.Split(name)
	isJournal := folder == journalFolder+"/" && isName(base, "", journalSuffix, entry.ParseID)
	return File{info, s, name}, isJournal || (isHint(base) && folder == objectsFolder+"/"+base[:2]+"/")
}

// Journals lists the journals.
func (s *Store) Journals() ([]File, error) {
	files, _, err := s.JournalsFrom(0, math.MaxInt)
	return files, err
}

// JournalsFrom lists up to count journals, from an id on. It returns the id to go on from, or 0 after the last.
func (s *Store) JournalsFrom(first entry.ID, count int) (files []File, next entry.ID, err error) {
	names, err := s.list(journalFolder, "")
	ids := slices.DeleteFunc(idsIn(names, journalSuffix), func(id entry.ID) bool { return id < first })
	if len(ids) > count {
		ids, next = ids[:count], ids[count]
	}
	found := make([][]File, len(ids))
	_ = inParallel(len(ids), func(i int) error {
		found[i] = s.appendFile(nil, "", journalName(ids[i]))
		return nil
	})
	return slices.DeleteFunc(slices.Concat(found...), func(f File) bool { return !f.Type.IsRegular() }), next, err
}

// RemoveJournal deletes one journal.
func (s *Store) RemoveJournal(id entry.ID) error { return s.remove(journalName(id)) }

// SaveJournal makes a whole journal at once.
func (s *Store) SaveJournal(lines []byte) error { return s.save(journalName(entry.NewID()), lines) }

// AppendToJournal adds to a journal that only this Store writes. Other nodes may not see the lines until a flush.
func (s *Store) AppendToJournal(id entry.ID, lines []byte, flush bool) error {
	return s.backend.Append(background, journalName(id), lines, flush)
}

// NewerFormats names the folders, such as v2, that a later jitonce keeps in this store. Nothing here touches them.
func (s *Store) NewerFormats() []string {
	names, _ := s.list("", "v")
	return slices.DeleteFunc(names, func(name string) bool {
		number, err := strconv.Atoi(strings.TrimPrefix(name, "v"))
		return err != nil || number <= 1
	})
}

// RemoveIfEmpty removes a store that only ever had journals, once they have all gone.
func (s *Store) RemoveIfEmpty() { _ = s.remove(journalFolder, formatFolder, "") }
