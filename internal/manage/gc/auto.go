package gc

import (
	"math/rand/v2"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
)

// AfterGrowth is called by an agent that has added bytes to a store, and now and then collects.
//
// No node knows the store's size without listing it, and a shared counter would need a lock. So each draws lots,
// such that the whole cluster lists the store once for each hundredth of maxSize that it adds.
func AfterGrowth(scratch string, dir *store.Dir, added, maxSize int64) error {
	if rand.Float64() >= chance(added, maxSize) {
		return nil
	}
	all, err := inventory.Take(dir, nil)
	if err != nil {
		return err
	}
	journals, err := journal.Open(scratch, dir)
	if err == nil {
		_, err = Collect(all, journals, Policy{MaxSize: maxSize, makingRoom: true})
	}
	return err
}

func chance(added, maxSize int64) float64 {
	const forTheJournal = 10.0 / maxJournals // which takes an inode, however small it is
	return 100*float64(added)/float64(max(maxSize, 1)) + forTheJournal
}
