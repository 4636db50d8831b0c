package inventory

import (
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// Usage is what some jobs did, and what the store holds now.
type Usage struct {
	journal.Counts
	Total
}

// Stats is Usage in all and by runtime.
type Stats struct {
	Usage
	Runtimes map[string]*Usage `json:"runtimes"`
	Helpers  struct {
		journal.HelperCounts
		Total
	} `json:"helpers"`
}

// NewStats counts the items. The bytes of wrappers and helpers go to their kernels' runtime.
func (v *Inventory) NewStats() *Stats {
	s := &Stats{Runtimes: map[string]*Usage{}}
	v.Describe(entry.ReadSummary, func(item Item, found Description) bool {
		if journal.IsHelper(found.Runtime) {
			s.Helpers.Total.Add(item.Size)
		}
		runtime, part := journal.Owner(found.Runtime)
		for _, usage := range s.usages(runtime) {
			if usage.Bytes += item.Size; !part {
				usage.Entries++
			}
		}
		return true
	})
	return s
}

// Count adds an event.
func (s *Stats) Count(event journal.Event) {
	if journal.IsKernel(event) {
		for _, usage := range s.usages(event.Runtime) {
			usage.Counts.Add(event)
		}
	} else if saved := s.Helpers.HelperCounts.Add(event); saved > 0 {
		runtime, _ := journal.Owner(event.Runtime)
		for _, usage := range s.usages(runtime) {
			usage.SecondsSaved += saved
		}
	}
}

func (s *Stats) usages(runtime string) [2]*Usage {
	if s.Runtimes[runtime] == nil {
		s.Runtimes[runtime] = &Usage{}
	}
	return [2]*Usage{&s.Usage, s.Runtimes[runtime]}
}
