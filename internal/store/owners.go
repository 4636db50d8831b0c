package store

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

const ownerPrefix = "owner-"

// CheckOwnerOf refuses a read store that has changed hands. Whoever owns a read store is trusted, and once a purge has
// removed it, anybody may be able to make its path again. So s keeps a mark, owner-LOCATION-UID, for the owner that
// it saw first. It writes that only if remember is set.
func (s *Store) CheckOwnerOf(readStore *Store, remember bool) error {
	if readStore.IsRemote() {
		return nil
	}
	info, err := readStore.backend.Stat(background, formatFolder)
	if err != nil {
		return err
	}
	prefix := fmt.Sprintf("%s%016x-", ownerPrefix, xxhash.Sum64String(readStore.Location()))
	name := prefix + strconv.Itoa(info.Owner)
	// A store that cannot be read or written has no marks to go by, and gets a warning of its own.
	known, _ := s.list(marksFolder, prefix)
	switch {
	case len(known) == 0 && remember:
		_ = s.mark(marksFolder + "/" + name)
	case len(known) > 0 && !slices.Contains(known, name) && !info.Mine && info.Owner != 0:
		return fmt.Errorf("%w: it belonged to uid %s, and now belongs to uid %d; if you trust its new owner, remove %s/%s/%s",
			ErrUntrusted, known[0][len(prefix):], info.Owner, s.Location(), marksFolder, known[0])
	}
	return nil
}
