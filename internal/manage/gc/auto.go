package gc

import (
	"math/rand/v2"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
)

// AfterGrowth is called by an agent that has added bytes to a store, and now and then collects.
//
// No node knows the store's size without listing it, and a shared counter would need a lock. So each agent collects
// at random, with a chance such that the whole cluster lists the store once for each hundredth of maxSize that it adds.
func AfterGrowth(scratch string, s *store.Store, added, maxSize int64) error {
	if rand.Float64() >= chance(added, maxSize) {
		return nil
	}
	all, err := inventory.Take(s, nil)
	if err != nil {
		return err
	}
	journals, err := journal.Open(scratch, s)
	if err == nil {
		_, err = Collect(all, journals, Policy{MaxSize: maxSize, makingRoom: true})
	}
	return err
}

func chance(added, maxSize int64) float64 {
	// Each agent also leaves a journal, whose number is bounded however small they are.
	const forTheJournal = 10.0 / maxJournals
	return 100*float64(added)/float64(max(maxSize, 1)) + forTheJournal
}
