package store

import (
	"errors"
	"io"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
)

// A hint is what earlier jobs learned about a key. It lies beside the key's entries, where only a miss looks.
// Hints only save work, so gc and rm drop them freely.

// HintSize is the least that a hint counts for in a store's size, since even an empty file takes an inode.
const HintSize = 4096

// MarkUnstorable records that no compile of a key can be stored, so that nobody waits for one. Lookup shows the mark.
func (s *Store) MarkUnstorable(key entry.Digest) error { return s.mark(keyName(key, unstorableSuffix)) }

// UnmarkUnstorable undoes MarkUnstorable.
func (s *Store) UnmarkUnstorable(key entry.Digest) error {
	return s.remove(keyName(key, unstorableSuffix))
}

const maxRecordSize = 1 << 20

// ReadRecord returns what WriteRecord last wrote for a digest, unverified, or nothing if that cannot be read.
func (s *Store) ReadRecord(digest entry.Digest) []byte {
	names, _ := s.records(digest)
	if len(names) == 0 {
		return nil
	}
	r, _, err := s.open(slices.Max(names), 0, 0)
	if err != nil {
		return nil
	}
	defer r.Close()
	data, _ := io.ReadAll(io.LimitReader(r, maxRecordSize))
	return data
}

// WriteRecord replaces a digest's record by a new file. Of two writers at once, one's record is lost.
func (s *Store) WriteRecord(digest entry.Digest, data []byte) error {
	older, err := s.records(digest)
	if err == nil {
		err = s.save(keyName(digest, "."+entry.NewID().String()+recordSuffix), data)
	}
	if err != nil {
		return err
	}
	return s.remove(older...)
}

func (s *Store) records(digest entry.Digest) (records []string, err error) {
	names, err := s.list(shard(digest), digest.String())
	for _, name := range names {
		if isRecord(name) {
			records = append(records, shard(digest)+"/"+name)
		}
	}
	return records, err
}

// RemoveHints removes every mark of MarkUnstorable, and every record.
func (s *Store) RemoveHints() error {
	shards, listErr := s.Shards()
	found, surveyErr := s.Survey(shards, nil)
	_, err := RemoveAll(found.Hints)
	return errors.Join(listErr, surveyErr, err)
}
