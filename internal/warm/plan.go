// Package warm compiles kernels before a job needs them, in worker processes.
//
//  1. Programs (jobs.go) finds the keys that a job asked for, and the interpreter that asked.
//  2. NewPlan (plan.go) looks up their recipes, and divides those into tasks.
//  3. A Pool (pool.go) deals the tasks to its workers (worker.go), each a Python that runs hooks/worker.py.
//     A worker asks its runtime for the kernel as a program would, so the key is worked out afresh.
//
// `jitonce warm` does this in the foreground. For `jitonce run --ahead` the agent does it (ahead.go).
package warm

import (
	"cmp"
	"slices"

	"github.com/jitonce/jitonce/internal/recipe"
)

const (
	// A compile is divided if it is more than this share of a worker's time, since it would be the last to end.
	tasksPerWorker = 4
	// Other nodes may be at the same plan with workers of their own, so one of so many seconds is divided anyway.
	longestTask = 2.0
	// What another worker has compiled must still be loaded, so a shorter piece than this stays with its caller.
	shortestPiece = 0.05
)

// A node is one compile. Compiles nest, so in the job the first caller of each owned it.
type node struct {
	recipe.Recipe
	needs   []*node
	owned   []*node
	total   float64  // its seconds, and those of all that it owns
	imports []string // its modules, after those of all that it needs
	ended   bool
	task    *task
}

// A task is one step of a worker.
type task struct {
	*node
	cost  float64 // its total, less the pieces that are tasks of their own
	after []*task
	chain float64 // the seconds from its start until the last task that waits for it has ended
	state state
}

type state int

const (
	waiting state = iota
	running
	over
)

// A Plan is the recipes of one program.
type Plan struct {
	roots    []*node // what a worker can ask for, and no other such thing owns; in the job's order
	tasks    []*task // the most urgent first
	premises []string

	Recipes int // that a worker can replay
	// Modules, if there are any, are asked for the signatures that they declare, which become the tasks.
	Modules []string
}

// NewPlan divides the compiles of some keys, which come in the job's order, among a number of workers.
// It passes over the keys in seen, and adds its own.
func NewPlan(book *recipe.Book, keys []string, workers int, seen map[string]bool) *Plan {
	p := &Plan{}
	g := graph{book: book, earlier: seen, byKey: map[string]*node{}, byBody: map[string]*node{}}
	job := &node{}
	for _, key := range keys {
		g.visit(key, job)
	}
	for key := range g.byKey {
		seen[key] = true
	}
	p.Recipes, p.roots, p.premises = len(g.byBody), replayable(job), g.premises
	p.divide(job, min(job.total/float64(tasksPerWorker*workers), longestTask))
	p.order()
	return p
}

type graph struct {
	book          *recipe.Book
	earlier       map[string]bool
	byKey, byBody map[string]*node
	premises      []string
}

func (g *graph) visit(key string, caller *node) {
	r, found := g.book.Find(key)
	if !found || g.earlier[key] {
		return
	}
	// One recipe can stand under several keys, as when the job ran on two kinds of CPU.
	n := cmp.Or(g.byKey[key], g.byBody[r.Body])
	if g.byKey[key] = n; n == nil {
		n, g.premises = &node{Recipe: r, total: r.Seconds}, union(g.premises, r.Premises)
		if g.byKey[key] = n; r.Body != "" {
			g.byBody[r.Body] = n
		}
		for _, needed := range r.Needs {
			g.visit(needed, n)
		}
		n.imports, n.ended = union(n.imports, r.Modules), true
		caller.owned, caller.total = append(caller.owned, n), caller.total+n.total
	}
	if n.ended { // else it is among its own callers
		caller.needs, caller.imports = append(caller.needs, n), union(caller.imports, n.imports)
	}
}

func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func replayable(n *node) (found []*node) {
	if n.Body != "" {
		return []*node{n}
	}
	for _, piece := range n.owned {
		found = append(found, replayable(piece)...)
	}
	return found
}

// divide makes tasks of a compile, callees first, and returns how many of its seconds they cover.
func (p *Plan) divide(n *node, limit float64) (covered float64) {
	for _, piece := range n.owned {
		if n.Body == "" || (n.total > limit && piece.total >= shortestPiece) {
			covered += p.divide(piece, limit)
		}
	}
	if n.Body == "" {
		return covered
	}
	n.task = &task{node: n, cost: n.total - covered, after: tasksUnder(n, map[*node]bool{})}
	p.tasks = append(p.tasks, n.task)
	return n.total
}

func tasksUnder(n *node, seen map[*node]bool) (found []*task) {
	for _, needed := range n.needs {
		if seen[needed] {
			continue
		}
		if seen[needed] = true; needed.task != nil {
			found = append(found, needed.task)
		} else {
			found = append(found, tasksUnder(needed, seen)...)
		}
	}
	return found
}

// order puts first the tasks that begin the longest chains.
func (p *Plan) order() {
	for _, t := range slices.Backward(p.tasks) {
		t.chain += t.cost
		for _, earlier := range t.after {
			earlier.chain = max(earlier.chain, t.chain)
		}
	}
	slices.SortStableFunc(p.tasks, func(a, b *task) int { return cmp.Compare(b.chain, a.chain) })
}

// startFromTheEnd is for workers that run beside the job. They meet it only once, and so seldom wait for it.
func (p *Plan) startFromTheEnd() {
	slices.SortStableFunc(p.tasks, func(a, b *task) int { return b.Asked.Compare(a.Asked) })
}

// next returns the most urgent task that can begin, or nil. left is false if no task is waiting.
func (p *Plan) next() (ready *task, left bool) {
	for _, t := range p.tasks {
		if t.state == waiting {
			if left = true; !slices.ContainsFunc(t.after, func(earlier *task) bool { return earlier.state != over }) {
				return t, true
			}
		}
	}
	return nil, left
}

// longest is the seconds of the longest compile, with all that it owns.
func (p *Plan) longest() (seconds float64) {
	for _, root := range p.roots {
		seconds = max(seconds, root.total)
	}
	return seconds
}

// Model returns how long the tasks would take if each took what it did in the job. It uses the plan up.
func (p *Plan) Model(workers int) (seconds float64) {
	ends := map[*task]float64{}
	for {
		if t, _ := p.next(); t != nil && len(ends) < workers {
			t.state, ends[t] = running, seconds+t.cost
			continue
		}
		var first *task
		for t, end := range ends {
			if first == nil || end < ends[first] {
				first = t
			}
		}
		if first == nil {
			return seconds
		}
		first.state, seconds = over, ends[first]
		delete(ends, first)
	}
}
