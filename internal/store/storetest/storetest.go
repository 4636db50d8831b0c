// Package storetest lets the tests of other packages damage a store's files without knowing their names.
package storetest

import (
	"path/filepath"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// EntryFile is the path of an entry that is not packed, in a store that is a directory.
func EntryFile(s *store.Store, ref entry.Ref) string {
	return filepath.Join(s.Location(), "v1/objects", ref.Key.String()[:2], ref.String()+".entry")
}
