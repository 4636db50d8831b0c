package bisect

import (
	"errors"
	"slices"
	"testing"
)

// fakeTrial serves the entries 0 to count-1.
type fakeTrial struct {
	count, runs int
	fails       func(entries []int, run int) bool
	err         error
}

func (f *fakeTrial) WithAll() (bool, []int, error) {
	all := make([]int, f.count)
	for i := range all {
		all[i] = i
	}
	failed, err := f.With(all)
	return failed, all, err
}

func (f *fakeTrial) With(entries []int) (bool, error) {
	f.runs++
	return f.fails(entries, f.runs), f.err
}

func TestBisectFindsAnyOneOfAHundredInTwelveRuns(t *testing.T) {
	for bad := range 100 {
		trial := &fakeTrial{count: 100, fails: func(entries []int, _ int) bool { return slices.Contains(entries, bad) }}
		outcome, guilty, err := Search(trial)
		if outcome != Guilty || !slices.Equal(guilty, []int{bad}) || err != nil || trial.runs > 12 {
			t.Errorf("entry %d: got %v %v %v in %d runs", bad, outcome, guilty, err, trial.runs)
		}
	}
}

func TestBisectOutcomes(t *testing.T) {
	has := slices.Contains[[]int]
	for name, c := range map[string]struct {
		fails   func([]int, int) bool
		outcome Outcome
		guilty  []int
	}{
		"never":        {func([]int, int) bool { return false }, NotReproduced, nil},
		"always":       {func([]int, int) bool { return true }, NotTheCache, nil},
		"once":         {func(_ []int, run int) bool { return run == 1 }, Intermittent, nil},
		"odd runs":     {func(_ []int, run int) bool { return run%2 == 1 }, Intermittent, nil},
		"even runs":    {func(_ []int, run int) bool { return run%2 == 0 }, Intermittent, nil},
		"two in three": {func(_ []int, run int) bool { return run%3 != 2 }, Intermittent, nil},
		"either":       {func(e []int, _ int) bool { return has(e, 3) || has(e, 15) }, Guilty, []int{3, 15}},
		"both":         {func(e []int, _ int) bool { return has(e, 3) && has(e, 15) }, Guilty, []int{15}},
	} {
		outcome, guilty, err := Search(&fakeTrial{count: 20, fails: c.fails})
		if outcome != c.outcome || !slices.Equal(guilty, c.guilty) || err != nil {
			t.Errorf("%s: got %v %v %v", name, outcome, guilty, err)
		}
	}
}

func TestBisectStopsAtAnError(t *testing.T) {
	trial := &fakeTrial{count: 20, fails: func([]int, int) bool { return true }, err: errors.New("interrupted")}
	if _, guilty, err := Search(trial); err == nil || guilty != nil || trial.runs != 1 {
		t.Errorf("got %v %v in %d runs", guilty, err, trial.runs)
	}
}
