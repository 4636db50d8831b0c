package cache

import (
	"github.com/jitonce/jitonce/internal/store"
)

// Growth is what this agent has added to a store, in entries and journals, since its last upkeep.
type Growth struct {
	Store   *store.Dir
	Added   int64
	MaxSize int64
	Scratch string
}

func (cl *Session) grew(bytes int64) {
	cl.own.cap.Store(cl.Settings.MaxSize)
	cl.own.added.Add(bytes)
}

// Upkeep does the work that no program should wait for, and reports the stores that have grown.
// It can be killed at any point, and a hung store can block it for ever.
// finished means that no program is connected.
func (c *Cache) Upkeep(finished bool) (grown []Growth) {
	defer c.trimTier()
	for _, r := range valuesOf(&c.mutex, c.remotes) {
		if r.hung.Load() {
			continue
		}
		r.pack(finished)
		if added := r.added.Swap(0); added > 0 {
			grown = append(grown, Growth{r.dir, added, r.cap.Load(), c.scratch})
		}
	}
	return grown
}
