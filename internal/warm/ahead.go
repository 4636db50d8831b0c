package warm

import (
	"context"
	"log"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/ui"
)

// A crew is the workers that an agent runs for one job, and that job's processes on this node.
type crew struct {
	misses   chan miss
	programs map[int]bool
	dismiss  context.CancelFunc
}

type miss struct {
	runtime, name string
	program       cache.Program
	origin        *recipe.Origin
	environment   []string
}

// A crew takes one miss at a time. The first usually brings all the job's recipes, so later ones may be dropped.
const maxWaitingMisses = 64

type crews struct {
	mutex sync.Mutex
	byJob map[string]*crew
}

// Ahead returns the part of the agent that serves the setting `ahead`.
func Ahead() agent.Extension {
	all := &crews{byJob: map[string]*crew{}}
	return agent.Extension{
		Watch: func(_ context.Context, p *agent.Program) { all.join(p) },
		Missed: func(c *agent.Conn, get protocol.Fields) {
			m := miss{get["runtime"], get["name"], c.Program.Program, c.Cache.Origin, nil}
			for name, value := range get.Prefixed("variable:") {
				m.environment = append(m.environment, name+"="+value)
			}
			if joined := all.join(c.Program); joined != nil && m.origin != nil && m.environment != nil {
				select {
				case joined.misses <- m:
				default:
				}
			}
		},
	}
}

// join keeps the crew of a program's job until the program has ended. It is nil without the setting, as for a worker.
func (all *crews) join(p *agent.Program) *crew {
	if p.Settings.Ahead == 0 {
		return nil
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	job := p.Labels.Job
	c := all.byJob[job]
	if c == nil {
		ctx, cancel := context.WithCancel(context.Background())
		c = &crew{misses: make(chan miss, maxWaitingMisses), programs: map[int]bool{}, dismiss: cancel}
		all.byJob[job] = c
		go c.serve(ctx)
	}
	if !c.programs[p.PID] {
		c.programs[p.PID] = true
		go func() {
			p.Process.Wait()
			all.mutex.Lock()
			defer all.mutex.Unlock()
			if delete(c.programs, p.PID); len(c.programs) == 0 {
				delete(all.byJob, job)
				c.dismiss()
			}
		}()
	}
	return c
}

// serve tells the job of no trouble: whatever the workers fail to do, it does itself. The agent's log has the causes.
func (c *crew) serve(ctx context.Context) {
	defer func() {
		if bug := recover(); bug != nil {
			log.Printf("a bug in compiling ahead: %v\n%s", bug, debug.Stack())
		}
	}()
	var book *recipe.Book
	seen := map[string]bool{}
	for {
		var m miss
		select {
		case <-ctx.Done():
			return
		case m = <-c.misses:
		}
		settings := m.program.Settings
		if book == nil {
			book, _ = recipe.Read(Stores(settings)...)
		}
		plan := NewPlan(book, m.keysOfLastTime(book), settings.Ahead, seen)
		plan.startFromTheEnd()
		pool := Pool{
			Workers: settings.Ahead, Environment: WithoutAhead(m.environment), Settings: settings, BesideJob: true,
			Say: func(text string) { log.Printf("a worker of job %s: %s", m.program.Labels.Job, text) },
		}
		if m.program.WritesStore() {
			pool.Store = cache.OpenStore(settings)
		}
		var result Result
		if err := pool.Run(ctx, plan, m.origin, &result); ctx.Err() == nil && err != nil {
			log.Printf("cannot compile ahead of job %s: %v", m.program.Labels.Job, err)
			return
		} else if ctx.Err() == nil && len(result.Skipped) > 0 {
			log.Printf("skipped %s ahead of job %s, such as %v", ui.Count(len(result.Skipped), "recipe"), m.program.Labels.Job, result.Skipped[0])
		}
	}
}

// keysOfLastTime returns what this program compiled in the last job in which it compiled the missed kernel.
// If it has never compiled that kernel, another program that has stands in for it.
func (m miss) keysOfLastTime(book *recipe.Book) (keys []string) {
	var own, other *recipe.Recipe
	for i := range book.All {
		if r := &book.All[i]; r.Runtime != m.runtime || r.Name != m.name || r.Asked.After(m.program.Started) {
			continue
		} else if r.Origin.IsSameProgram(m.origin) {
			if own == nil || own.Origin.Worker || !r.Origin.Worker { // a warming does not have the job's order
				own = r
			}
		} else if r.Body != "" { // else it may be any script's function of that name
			other = r
		}
	}
	if own == nil {
		if own = other; own == nil {
			return nil
		}
	}
	for _, r := range book.All {
		// An interactive allocation is one job, however many programs run in it.
		if r.Job == own.Job && r.Asked.Before(m.program.Started) && r.Origin.IsSameProgram(own.Origin) {
			keys = append(keys, r.Key)
		}
	}
	return keys
}

// Stores returns those that may have recipes.
func Stores(settings config.Settings) (stores []*store.Store) {
	if settings.Store != "" {
		stores = append(stores, cache.OpenStore(settings))
	}
	for _, location := range settings.ReadStores {
		stores = append(stores, cache.OpenReadStore(location, settings))
	}
	return stores
}

// WithoutAhead keeps the processes that a worker's imports start from having workers of their own.
func WithoutAhead(environment []string) []string {
	return append(slices.Clone(environment), config.Prefix+"AHEAD=0")
}
