package store

import (
	"path"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// No job waits this long for a lease or a temporary file on its own node.
const nodeLeftoverAge = 24 * time.Hour

// Trim keeps all the stores inside one of a node's own folders to limit bytes in all, by removing the entries and packs
// that were read least recently. It also removes old leftovers, hints and empty folders, but never a mark.
// It goes by access times, which is good enough for copies: a wrong guess costs a read from the shared store.
func Trim(folder backend.Backend, limit int64) {
	s := New(folder)
	var copies []File
	var total int64
	var visit func(folder, name string) error
	visit = func(folder, name string) error {
		for _, file := range s.appendFile(nil, folder, name) {
			if file.Type.IsDir() && name != path.Base(marksFolder) {
				_ = s.eachIn(file.name, visit)
			}
			if suffix := path.Ext(name); suffix == entrySuffix || suffix == packSuffix {
				copies, total = append(copies, file), total+file.Size
			} else if time.Since(file.Modified) > nodeLeftoverAge {
				_ = file.Remove()
			}
		}
		return nil
	}
	_ = s.eachIn("", visit)
	lastUse := func(f File) time.Time { return slices.MaxFunc([]time.Time{f.Read, f.Modified}, time.Time.Compare) }
	slices.SortFunc(copies, func(a, b File) int { return lastUse(a).Compare(lastUse(b)) })
	for _, oldest := range copies {
		if total > limit && oldest.Remove() == nil {
			total -= oldest.Size
		}
	}
}
