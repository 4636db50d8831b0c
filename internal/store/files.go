package store

import (
	"encoding/hex"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Walk visits every entry with its size and the time when it was stored, those of a pack together.
// An entry that is being packed meanwhile may be visited twice, but is not missed.
func (s *Store) Walk(visit func(ref entry.Ref, size int64, stored time.Time)) error {
	s.packs.expire()
	err := s.eachInShards(func(folder, name string) error {
		ref, ok := parseEntryName(name)
		if !ok || folder != shard(ref.Key) || s.packs.locate(ref) != nil {
			return nil
		}
		info, err := s.backend.Stat(background, entryName(ref))
		if err == nil {
			visit(ref, info.Size, info.Modified)
		} else if !isGone(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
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

func (s *Store) eachInShards(visit func(folder, name string) error) error {
	return s.eachIn(objectsFolder, func(_, shard string) error {
		if prefix, err := hex.DecodeString(shard); err != nil || len(prefix) != 1 {
			return nil
		}
		return s.eachIn(objectsFolder+"/"+shard, visit)
	})
}

func (s *Store) eachIn(folder string, visit func(folder, name string) error) error {
	names, err := s.list(folder, "")
	for i := 0; err == nil && i < len(names); i++ {
		err = visit(folder, names[i])
	}
	return err
}

// A File is one of a store's files that is not an entry: a journal, a hint or a leftover.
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

// Remove deletes the file.
func (f File) Remove() error { return f.store.remove(f.name) }

// appendFile adds a name to a list, unless the file has gone.
func (s *Store) appendFile(files []File, folder, name string) []File {
	name = path.Join(folder, name)
	if info, err := s.backend.Stat(background, name); err == nil {
		return append(files, File{info, s, name})
	}
	return files
}

// HintsAndLeftovers lists the hints, and the leases, beats and temporary files.
// The leftovers include those of live jobs, so judge them by their age.
func (s *Store) HintsAndLeftovers() (hints, leftovers []File, err error) {
	sort := func(folder, name string) error {
		if _, isLease := parseLeaseName(name); isLease || isTemporary(name) {
			leftovers = s.appendFile(leftovers, folder, name)
		} else if isRecord(name) || isName(name, "", unstorableSuffix, entry.ParseDigest) {
			hints = s.appendFile(hints, folder, name)
		}
		return nil
	}
	if err = s.eachInShards(sort); err == nil {
		err = errors.Join(s.eachIn(packsFolder, sort), s.eachIn(journalFolder, sort))
	}
	return hints, leftovers, err
}

// Journals lists the journals.
func (s *Store) Journals() (files []File, err error) {
	names, err := s.list(journalFolder, "")
	for _, id := range idsIn(names, journalSuffix) {
		files = s.appendFile(files, journalFolder, id.String()+journalSuffix)
	}
	return slices.DeleteFunc(files, func(f File) bool { return !f.Type.IsRegular() }), err
}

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
