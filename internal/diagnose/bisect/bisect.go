// Package bisect finds the stored entries that make a command fail, by running it with fewer and fewer of them.
package bisect

import "slices"

// Outcome is what a bisection concludes.
type Outcome int

// The outcomes.
const (
	NotReproduced Outcome = iota // the command passed every time
	NotTheCache                  // it fails with no stored entry
	Intermittent                 // the same entries gave different results
	Guilty                       // it fails because of the entries named
)

const (
	attempts   = 3  // a command that passes this many runs is taken not to fail
	usualRuns  = 12 // a search that needs fewer spends the rest on confirming its result
	maxRepeats = 5
)

// Trial runs the command under study. Entries are named by any comparable E.
type Trial[E comparable] interface {
	// WithAll serves every stored entry, and returns those that were served, in order.
	WithAll() (failed bool, served []E, err error)
	// With serves only these entries; all else is compiled afresh.
	With(entries []E) (failed bool, err error)
}

// Search finds the entries that make a command fail. It takes 5 runs more than log2 of the entries served.
//
// It searches for the shortest failing prefix of the order in which entries were served, and not among
// arbitrary halves, because an entry's key can depend on the entries loaded before it.
func Search[E comparable](trial Trial[E]) (outcome Outcome, guilty []E, err error) {
	b := bisection[E]{trial: trial}
	outcome = b.search()
	if outcome != Guilty || b.err != nil {
		return outcome, nil, b.err
	}
	return outcome, b.guilty, nil
}

type bisection[E comparable] struct {
	trial  Trial[E]
	runs   int
	guilty []E
	err    error // once set, nothing more is run
}

func (b *bisection[E]) search() Outcome {
	var suspects []E
	for failed := false; !failed; {
		if b.runs == attempts || b.err != nil {
			return NotReproduced
		}
		failed, suspects, b.err = b.trial.WithAll()
		b.runs++
	}
	if b.runs > 1 {
		return Intermittent
	}
	if b.fails(nil) {
		return NotTheCache
	}
	for cleared := 0; cleared < len(suspects); {
		// The first `cleared` suspects pass together, and all of them fail.
		failing := len(suspects)
		for failing-cleared > 1 {
			if middle := (cleared + failing) / 2; b.fails(suspects[:middle]) {
				failing = middle
			} else {
				cleared = middle
			}
		}
		// A flaky command can lead the search to any entry, so the failure must repeat at least twice in a row.
		for range min(max(2, usualRuns-1-b.runs), maxRepeats) {
			if !b.fails(suspects[:failing]) {
				return Intermittent
			}
		}
		b.guilty = append(b.guilty, suspects[cleared])
		suspects = slices.Delete(slices.Clone(suspects), cleared, failing)
		if !b.fails(suspects) {
			return Guilty
		}
		if b.fails(suspects[:cleared]) {
			return Intermittent
		}
	}
	return Intermittent
}

func (b *bisection[E]) fails(entries []E) (failed bool) {
	if b.err == nil {
		failed, b.err = b.trial.With(entries)
		b.runs++
	}
	return failed
}
