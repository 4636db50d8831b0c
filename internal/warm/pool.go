package warm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/cache/lease"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/ui"
)

// A Pool says how to run workers.
type Pool struct {
	Workers     int
	Environment []string // that of a run
	Settings    config.Settings
	Store       *store.Store  // in which nodes claim tasks; nil if this one may not write it
	Timeout     time.Duration // for one step; 0 leaves it to the plan
	BesideJob   bool          // the workers give way to a job, which runs meanwhile
	Progress    *ui.Progress
	Say         func(text string) // gets the workers' warnings, from any goroutine
}

// A run is one plan under way.
type run struct {
	Pool
	ctx    context.Context
	plan   *Plan
	origin *recipe.Origin
	leases *lease.Keeper

	mutex    sync.Mutex
	changed  *sync.Cond // a task has ended
	result   *Result
	skips    map[*node]skip
	modules  map[importing]reply // those that could not be imported
	declared bool                // the plan's modules have been asked for their signatures
	checking bool                // a worker has begun the check
	failure  error
}

type skip struct {
	reply
	fatal bool // it ended a worker, so it is not tried again
}

type importing struct {
	module string
	defers bool
}

// Run carries out a plan, and adds to result. An error means that no worker could start, or that ctx has ended.
func (p Pool) Run(ctx context.Context, plan *Plan, origin *recipe.Origin, result *Result) error {
	r := &run{
		Pool: p, ctx: ctx, plan: plan, origin: origin, leases: lease.NewKeeper(cache.DefaultTiming().Timing),
		result: result, skips: map[*node]skip{}, modules: map[importing]reply{},
	}
	r.changed = sync.NewCond(&r.mutex)
	if len(plan.Modules) == 0 {
		r.Workers = min(r.Workers, len(plan.tasks))
	}
	// Today's node may be slower than the job's, and a step may first have to wait for the longest compile.
	usual := time.Minute + time.Duration(10*plan.longest()*float64(time.Second))
	if len(plan.Modules) > 0 {
		usual = max(usual, p.Settings.MaxWait)
	}
	r.Timeout = cmp.Or(r.Timeout, usual)
	p.Progress.Stage("compiling", len(plan.tasks))
	var slots sync.WaitGroup
	for range r.Workers {
		slots.Go(r.work)
	}
	slots.Wait()
	result.add(r)
	return cmp.Or(ctx.Err(), r.failure)
}

func (r *run) locked(work func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	work()
}

// work keeps one worker busy until no task is left.
func (r *run) work() {
	s := &slot{run: r, defers: true}
	defer func() { // a bug here must not end the agent, which serves the job
		if bug := recover(); bug != nil {
			s.worker.stop()
			r.locked(func() { r.failure = fmt.Errorf("a bug in jitonce (%v); please report it", bug) })
			r.changed.Broadcast()
		}
	}()
	if len(r.plan.Modules) > 0 {
		r.addDeclared(s.do(r.plan.Modules, step{Declared: true}).Recipes)
	}
	// A worker takes seconds to import its modules, so one that has to wait for a task does that first.
	if modules := r.firstModules(); len(modules) > 0 {
		s.do(modules, step{})
	}
	for t := r.take(); t != nil; t = r.take() {
		r.finish(t, s.replay(t))
	}
	s.worker.stop()
	var first bool
	r.locked(func() { first, r.checking = !r.checking, true })
	if first && !r.BesideJob {
		r.check()
	}
}

func (r *run) firstModules() (modules []string) {
	r.locked(func() {
		if i := slices.IndexFunc(r.plan.tasks, func(t *task) bool { return t.state == waiting }); i >= 0 {
			modules = r.plan.tasks[i].imports
		}
	})
	return modules
}

func (r *run) addDeclared(recipes []recipe.Recipe) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.declared || len(recipes) == 0 {
		return
	}
	r.declared, r.plan.Recipes = true, len(recipes)
	for _, each := range recipes {
		r.plan.tasks = append(r.plan.tasks, &task{node: &node{Recipe: each, imports: r.plan.Modules}})
	}
	r.Progress.Stage("compiling", len(recipes))
}

// take waits until a task can begin. It returns nil if none is left.
func (r *run) take() *task {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for r.ctx.Err() == nil && r.failure == nil {
		if t, left := r.plan.next(); t != nil {
			t.state = running
			return t
		} else if !left {
			break
		}
		r.changed.Wait()
	}
	return nil
}

func (r *run) finish(t *task, outcome skip) {
	r.locked(func() {
		if t.state = over; outcome.Outcome != "" {
			r.skips[t.node] = outcome
		}
	})
	r.changed.Broadcast()
	r.Progress.Add(1)
}

// check has one fresh worker ask for everything in the job's own order, with imports as they are in the job.
// A kernel's key can depend on what its process compiled before, and a task of another node may have been cut off.
// Nearly all of this only loads, and it begins as soon as one worker has no more to do.
func (r *run) check() {
	s := &slot{run: r}
	defer func() { s.worker.stop() }()
	if len(r.plan.Modules) > 0 {
		outcome := s.do(r.plan.Modules, step{})
		r.locked(func() {
			if outcome.Outcome != "" {
				r.failure = cmp.Or(r.failure, fmt.Errorf("%s; check the module's name, and --python, --dir and --path", outcome.Reason))
			}
		})
	}
	for _, root := range r.plan.roots {
		if fatal := r.fatalSkip(root); fatal.fatal || r.ctx.Err() != nil {
			continue
		}
		outcome := s.do(root.imports, step{Runtime: root.Runtime, Body: root.Body})
		r.locked(func() {
			if delete(r.skips, root); outcome.Outcome != "" {
				r.skips[root] = outcome
			}
		})
	}
}

func (r *run) fatalSkip(n *node) (found skip) {
	r.locked(func() { found = r.skips[n] })
	if !found.fatal {
		return skip{}
	}
	return found
}

// claim reports false if another node is at a task.
func (r *run) claim(t *task) (*lease.Lease, bool) {
	if r.Store == nil {
		return nil, true
	}
	parts := map[string]string{"recipe": t.Body, entry.PartFlavour: host.Flavour(), entry.PartSalt: r.Settings.Salt}
	won, held := r.leases.Try(r.Store, entry.Key{Runtime: "warm", Parts: parts}.Digest())
	return won, !held
}
