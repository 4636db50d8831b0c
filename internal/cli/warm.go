package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/ui"
	"github.com/jitonce/jitonce/internal/warm"
)

type warmFlags struct {
	which             jobFlags
	modules, path     []string
	workers           int
	python, directory string
	timeout           string
}

func newWarmCommand() *cobra.Command {
	var f warmFlags
	command := &cobra.Command{
		Use:   "warm",
		Short: "Compile a job's Numba kernels ahead of time, on every core",
		Long: `Warm compiles what a job needed, for this node's CPU and with today's code and settings.
Without a flag, the job is your most recent one that used Numba. Its modules are imported,
but its main script is never run. A kernel that cannot be compiled is skipped and counted.`,
		Example: `  jitonce warm --last
  srun jitonce warm --job 81234
  jitonce warm --import mypackage.kernels -j 8`,
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 0 {
				return badUsage(errors.New("warm runs no command; choose a job with --last or --job, or a module with --import"))
			}
			return nil
		},
	}
	f.which.add(command)
	flags := command.Flags()
	flags.StringArrayVar(&f.modules, "import", nil, "instead of a job, the signatures that this `module` compiles as it is imported; may be repeated")
	flags.IntVarP(&f.workers, "workers", "j", 0, "the `number` of workers (default: one for each CPU, if memory allows)")
	flags.StringVar(&f.python, "python", "", "the `interpreter` (default: the job's, or python3 on PATH)")
	flags.StringVar(&f.directory, "dir", "", "the workers' `directory` (default: the job's, or this one)")
	flags.StringArrayVar(&f.path, "path", nil, "a `directory` to put first on the import path; may be repeated")
	flags.StringVar(&f.timeout, "timeout", "", "the longest `time` for one import or compile (default: by the job's longest compile)")
	command.MarkFlagsMutuallyExclusive("job", "last", "import")
	return manage(command, func(m *manager, _ []string) (result, error) { return f.warm(command, m) },
		"read_stores", "mode", "numba", "salt", "max_wait", "max_size", "log")
}

func (f *warmFlags) warm(command *cobra.Command, m *manager) (result, error) {
	began := time.Now()
	pool, err := f.pool(command, m)
	if err != nil {
		return nil, badUsage(err)
	}
	if m.unusable != nil {
		return nil, m.unusable
	}
	done := &warmResult{Result: warm.Result{Skipped: []warm.Skipped{}}, Modules: f.modules}
	plans, origins, err := f.plans(m, pool.Workers, done)
	if err != nil {
		return nil, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for i, plan := range plans {
		origin, err := f.override(*origins[i])
		if err == nil {
			pool.Environment, err = startRun(m.values, origin.Python)
		}
		if err == nil {
			err = pool.Run(ctx, plan, origin, &done.Result)
		}
		if ctx.Err() != nil {
			return nil, errors.New("interrupted; what was compiled so far is stored")
		} else if err != nil {
			return nil, err
		}
	}
	done.Seconds = time.Since(began).Seconds()
	return done, nil
}

func (f *warmFlags) pool(command *cobra.Command, m *manager) (pool warm.Pool, err error) {
	var said sync.Map
	pool = warm.Pool{Workers: f.workers, Settings: m.settings, Progress: m.progress, Say: func(text string) {
		if _, repeated := said.LoadOrStore(text, true); !repeated {
			m.warn(text)
		}
	}}
	if !command.Flags().Changed("workers") {
		pool.Workers = warm.DefaultWorkers()
	} else if f.workers < 1 {
		return pool, errors.New("-j needs 1 or more workers; leave it out to use every CPU")
	}
	if f.timeout != "" {
		if pool.Timeout, err = config.ParseDuration(f.timeout); err != nil {
			return pool, fmt.Errorf("--timeout: %w", err)
		}
	}
	if mode := m.settings.Mode; mode == config.NoCache || mode == config.Bypass {
		return pool, fmt.Errorf("the mode is %s, which stores nothing; use --mode normal", mode)
	}
	if m.settings.LeavesAlone("numba") {
		return pool, errors.New("the setting `runtimes` leaves Numba alone, so there is nothing to warm; take -numba out of it")
	}
	for _, module := range f.modules {
		if words := strings.Split(module, "."); slices.Contains(words, "") || strings.Contains(module, "/") || strings.HasSuffix(module, ".py") {
			return pool, fmt.Errorf("--import takes a module's name, such as mypackage.kernels, and %q is not one", module)
		} else if slices.Contains(words, "__main__") {
			return pool, fmt.Errorf("warm never runs a program's __main__; name the module that has the kernels instead of %s", module)
		}
	}
	if (cache.Program{Settings: m.settings, Labels: host.CurrentLabels("")}).WritesStore() {
		pool.Store = m.store
	}
	return pool, nil
}

// plans returns one for each of the job's programs, with its origin.
func (f *warmFlags) plans(m *manager, workers int, done *warmResult) (plans []*warm.Plan, origins []*recipe.Origin, err error) {
	if len(f.modules) > 0 {
		python := "python3"
		if _, err := exec.LookPath(python); err != nil {
			python = "python"
		}
		directory, err := filepath.Abs(cmp.Or(f.directory, "."))
		return []*warm.Plan{{Modules: f.modules}}, []*recipe.Origin{{Python: python, Directory: directory, Path: []string{directory}}}, err
	}
	book, err := recipe.Read(warm.Stores(m.settings)...)
	if err != nil {
		m.warn(fmt.Sprintf("some recipes may be left out: %v", err))
	}
	if done.Job = f.which.job; done.Job == "" {
		if done.Job, err = warm.LastJob(m.journals, book); err != nil || done.Job == "" {
			return nil, nil, cmp.Or(err, errors.New("no job that used Numba is on record; run one with `jitonce run`, "+
				"check that JITONCE_STORE is the same, or use --import"))
		}
	}
	programs, err := warm.Programs(done.Job, m.journals, book)
	if err == nil && len(programs) == 0 {
		_, err = f.which.resolve(m)
	}
	seen := map[string]bool{}
	for _, program := range programs {
		if plan := warm.NewPlan(book, program.Keys, workers, seen); plan.Recipes > 0 {
			plans, origins = append(plans, plan), append(origins, program.Origin)
		}
	}
	return plans, origins, err
}

// override applies the flags to where a program ran, and checks that this node has those places.
func (f *warmFlags) override(origin recipe.Origin) (*recipe.Origin, error) {
	python, err := exec.LookPath(cmp.Or(f.python, origin.Python))
	if err != nil {
		return nil, fmt.Errorf("cannot run the interpreter %s here; name one with --python", cmp.Or(f.python, origin.Python))
	}
	origin.Python, _ = filepath.Abs(python)
	directory, _ := filepath.Abs(cmp.Or(f.directory, origin.Directory))
	if info, err := os.Stat(directory); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("there is no directory %s here; name the one that has the job's code with --dir", directory)
	}
	var path []string
	for _, first := range f.path {
		first, _ = filepath.Abs(first)
		path = append(path, first)
	}
	for _, item := range origin.Path { // what was in the job's directory has moved with it
		if rest, err := filepath.Rel(origin.Directory, item); err == nil && filepath.IsLocal(rest) && origin.Directory != "/" {
			item = filepath.Join(directory, rest)
		}
		path = append(path, item)
	}
	origin.Directory, origin.Path = directory, path
	return &origin, nil
}

// startRun returns the environment of a run that lasts as long as this process.
func startRun(values config.Values, python string) ([]string, error) {
	plan, err := launch.Prepare(values, []string{python}, runtimes.All(values.Settings()))
	if err != nil {
		return nil, badUsage(err)
	}
	for _, warning := range plan.Warnings {
		ui.Say(warning)
	}
	const command = "jitonce warm"
	if plan.Env.Set(config.CommandVariable, command); plan.RunDir != "" {
		_ = client.AnnounceRun(values, plan.RunDir, command) // if no agent can be started, the workers say so
	}
	return warm.WithoutAhead(plan.Env.Pairs()), nil
}

type warmResult struct {
	Job     string   `json:"job,omitempty"`
	Modules []string `json:"modules,omitempty"`
	warm.Result
	Seconds float64 `json:"seconds"`
}

func (r *warmResult) write(out io.Writer) error {
	switch {
	case r.Recipes == 0 && r.Job != "":
		return say(out, "job %s has no recipe to replay. Numba kernels leave one if a module defines them; "+
			"if an older jitonce compiled them, run the job once with --mode recache", r.Job)
	case r.Recipes+r.Compiles == 0:
		return say(out, "importing %s compiles nothing; run a job that calls its kernels, and then `jitonce warm --last`", strings.Join(r.Modules, " and "))
	}
	subject := strings.Join(r.Modules, " and ")
	if r.Job != "" {
		subject = "job " + r.Job
	}
	err := say(out, "warmed %s in %s with %s: compiled %s and %s, from %s", subject, ui.Seconds(r.Seconds), ui.Count(r.Workers, "worker"),
		ui.Count(r.Compiles, "kernel"), ui.Count(r.Helpers, "helper"), ui.Count(r.Recipes, "recipe"))
	if len(r.Skipped) == 0 {
		return err
	}
	const shown = 10
	err = errors.Join(err, say(out, "skipped %d: %d failed, %d hung, %d outdated", len(r.Skipped), r.Failed, r.Hung, r.Outdated))
	for _, s := range r.Skipped[:min(len(r.Skipped), shown)] {
		err = errors.Join(err, say(out, "  %s: %s", s.Name, s.Reason))
	}
	if len(r.Skipped) > shown {
		err = errors.Join(err, say(out, "  and %d more, which --json lists", len(r.Skipped)-shown))
	}
	if r.Hung > 0 {
		err = errors.Join(err, say(out, "if those that hung are only slow, raise --timeout"))
	}
	return err
}
