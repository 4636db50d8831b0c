package warm

import (
	"fmt"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/recipe"
)

// A Program is those of a job's processes that have one origin.
type Program struct {
	Origin *recipe.Origin
	Keys   []string // in the order in which they were first asked for
}

// LastJob names this user's latest job that can be warmed. That is no warming, if there is any other.
// An import brings recipes but no journals, so without a journal the newest recipe decides.
func LastJob(journals *journal.History, book *recipe.Book) (string, error) {
	job, err := journals.LastJobWith(func(event journal.Event) bool { return event.Origin != nil && !event.Origin.Worker })
	for _, ofWorkers := range []bool{false, true} { // an archive may hold nothing but a warming
		for _, r := range slices.Backward(book.All) {
			if job == "" && r.Origin != nil && r.Origin.Worker == ofWorkers {
				job = r.Job
			}
		}
	}
	return job, err
}

// Programs returns what a job asked for: the kernels that it loaded, as well as those that it compiled.
func Programs(job string, journals *journal.History, book *recipe.Book) ([]*Program, error) {
	type process struct {
		node, task string
		pid        int
	}
	origins := map[process]*recipe.Origin{}
	var requests []journal.Event
	trusted := *journals
	trusted.TrustedOnly = true
	err := trusted.Each(journal.Scope{Job: job}, func(event journal.Event) {
		switch who := (process{event.Node, event.Task, event.PID}); {
		case event.Origin != nil:
			if earlier := origins[who]; earlier != nil { // a program may take a directory off its path after an import
				event.Origin.Path = union(event.Origin.Path, earlier.Path)
			}
			origins[who] = event.Origin
		case event.Kind == journal.Hit || event.Kind == journal.Compile:
			requests = append(requests, journal.Event{Time: event.Time, Labels: event.Labels, PID: event.PID, Key: event.Key})
		}
	})
	slices.SortStableFunc(requests, func(a, b journal.Event) int { return a.Time.Compare(b.Time) })

	var found programs
	for _, ofWorkers := range []bool{false, true} { // workers ask in an order of their own
		for _, event := range requests {
			origin := origins[process{event.Node, event.Task, event.PID}]
			if key, err := entry.ParseDigest(event.Key); err == nil && origin != nil && origin.Worker == ofWorkers {
				found.add(origin, recipe.KeyOf(key))
			}
		}
	}
	for _, r := range book.All {
		if r.Job == job {
			found.add(r.Origin, r.Key)
		}
	}
	return found.list, err
}

type programs struct {
	list     []*Program
	byOrigin map[string]*Program
	seen     map[string]bool
}

// add gives each key to the first program that asked for it, so an array whose tasks differ only in their directories
// is one program.
func (p *programs) add(origin *recipe.Origin, key string) {
	if origin == nil || p.seen[key] {
		return
	}
	if p.seen == nil {
		p.seen, p.byOrigin = map[string]bool{}, map[string]*Program{}
	}
	name := fmt.Sprintf("%q %q %q", origin.Python, origin.Path, origin.Main)
	if p.byOrigin[name] == nil {
		p.byOrigin[name] = &Program{Origin: origin}
		p.list = append(p.list, p.byOrigin[name])
	}
	p.seen[key], p.byOrigin[name].Keys = true, append(p.byOrigin[name].Keys, key)
}

// RecipesOf returns all that a job needs as its own recipes, so that a store without its journals can warm it.
func RecipesOf(job string, journals *journal.History, book *recipe.Book) (recipes []recipe.Recipe, err error) {
	all, err := Programs(job, journals, book)
	for _, program := range all {
		for _, r := range book.Reach(program.Keys) {
			r.Job, r.Origin = job, program.Origin
			recipes = append(recipes, r)
		}
	}
	return recipes, err
}
