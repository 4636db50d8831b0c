package setup

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/diagnose/setup/trial"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes"
)

// Each trial may take a gigabyte, and login nodes limit their users' memory.
const maxTrialsAtOnce = 4

// An attempt is the trial of one runtime.
type attempt struct {
	row    *Runtime
	kernel trial.Kernel
	result trial.Result
}

// checkAgent greets the agent that jobs would get, since the trials have another. A greeting records nothing.
func (r *Report) checkAgent(values config.Values) {
	client.Connect(values, func(text string) {
		text, _, _ = strings.Cut(text, ". Try ")
		r.add(Problem, "set JITONCE_LOCAL to another directory, or remove "+r.Scratch.Path+" once your jobs here have ended",
			"this node's agent cannot be reached, so a job would say %q", text)
	}).Close()
}

// tryRuntimes runs the trials. That of the hooks comes first, since without them the others would all repeat its finding.
func (r *Report) tryRuntimes(ctx context.Context, values config.Values) {
	bench, err := trial.NewBench(ctx, values, r.Scratch.Path)
	if err != nil {
		r.add(Problem, moveScratch, "a run cannot make its private directory: %v", err)
		return
	}
	defer bench.Close()
	if r.Python.supported {
		result := bench.Try(ctx, trial.Hooks(r.Python.Path))
		r.Python.Trial = result.Outcome
		r.judgeHooks(result)
	}

	attempts := r.planAttempts(values.Settings())
	var all sync.WaitGroup
	slots := make(chan struct{}, min(runtime.NumCPU(), maxTrialsAtOnce))
	for _, a := range attempts {
		slots <- struct{}{}
		all.Go(func() {
			a.result = bench.Try(ctx, a.kernel)
			<-slots
		})
	}
	all.Wait()
	for _, a := range attempts {
		a.row.Trial = a.result.Outcome
		r.judgeRuntime(a.row.Name, a.result)
		// PoCL has no Python package of its own, so it is tried through PyOpenCL.
		if a.row.Name == "pyopencl" && a.row.Trial.GaveResult() {
			r.runtime("pocl").Trial = a.row.Trial
		}
	}
}

func (r *Report) runtime(name string) *Runtime {
	return &r.Runtimes[slices.IndexFunc(r.Runtimes, func(row Runtime) bool { return row.Name == name })]
}

// isShared reports whether jitonce should share a runtime's compiles, given the settings and the runtime's own switches.
func (r *Report) isShared(name string) bool {
	gets := r.runtime(name).Gets
	return (gets == runtimes.Once || gets == runtimes.NoRaces) && !isSwitchedOff(name)
}

// planAttempts compiles with the runtimes that need a second or two and no GPU. The others are only imported.
func (r *Report) planAttempts(settings config.Settings) (attempts []*attempt) {
	python := r.Python.Path
	for _, known := range runtimes.All(settings) {
		a := &attempt{row: r.runtime(known.Name)}
		switch modules := hookedModules(known); {
		case a.row.Version == "" || !r.isShared(known.Name):
			continue
		case known.Name == "cc":
			a.kernel = trial.C(findCompiler())
		case !r.Python.Trial.GaveResult() || len(modules) == 0:
			continue
		case known.Name == "numba" || known.Name == "jax":
			a.kernel = trial.Python(python, known.Name)
		case known.Name == "pyopencl" && r.isShared("pocl"):
			a.kernel = trial.Python(python, "pocl", modules...)
		default:
			a.kernel = trial.Imports(python, modules...)
		}
		attempts = append(attempts, a)
	}
	return attempts
}

// hookedModules leaves out the servers, such as vLLM, whose hook only gives them a variable back.
func hookedModules(known launch.Runtime) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known.Hooks)), func(module string) bool { return known.Hooks[module] == "moved" })
}
