package warm

import (
	"github.com/jitonce/jitonce/internal/journal"
)

// A Result says what the workers of one node did.
type Result struct {
	Workers  int       `json:"workers"`
	Recipes  int       `json:"recipes"`
	Compiles int       `json:"compiles"` // of kernels that were then stored
	Helpers  int       `json:"helpers"`  // likewise
	Failed   int       `json:"failed"`
	Hung     int       `json:"hung"`
	Outdated int       `json:"outdated"`
	Skipped  []Skipped `json:"skipped"`
}

// Skipped is one recipe that could not be replayed.
type Skipped struct {
	Runtime string  `json:"runtime"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
}

func (r *Result) count(stored map[string]int) {
	for runtime, entries := range stored {
		if _, part := journal.Owner(runtime); !part {
			r.Compiles += entries
		} else if journal.IsHelper(runtime) {
			r.Helpers += entries
		}
	}
}

func (r *Result) add(ended *run) {
	r.Workers, r.Recipes = max(r.Workers, ended.Workers), r.Recipes+ended.plan.Recipes
	counts := map[Outcome]*int{Failed: &r.Failed, Hung: &r.Hung, Outdated: &r.Outdated}
	for _, t := range ended.plan.tasks {
		if s := ended.skips[t.node]; counts[s.Outcome] != nil {
			*counts[s.Outcome]++
			r.Skipped = append(r.Skipped, Skipped{t.Runtime, t.Name, s.Outcome, s.Reason})
		}
	}
}
