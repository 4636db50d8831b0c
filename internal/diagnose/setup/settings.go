package setup

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes"
)

const (
	shortWait  = 10 * time.Second
	smallStore = 16 << 20
)

func (r *Report) checkSettings(settings config.Settings) {
	effects := map[config.Mode]string{
		config.Bypass:  "jitonce does nothing",
		config.NoCache: "every process compiles every kernel",
		config.Recache: "every job compiles its kernels again",
	}
	if effect := effects[settings.Mode]; effect != "" {
		r.add(Note, "set JITONCE_MODE=normal", "the mode is %s, so %s", settings.Mode, effect)
	}
	if settings.MaxWait < shortWait {
		r.add(Note, "raise JITONCE_MAX_WAIT", "ranks wait only %v for a peer's compile, and then repeat it", settings.MaxWait)
	}
	if settings.MaxSize > 0 && settings.MaxSize < smallStore {
		r.add(Note, "raise JITONCE_MAX_SIZE", "the store may hold only %d bytes, so kernels will be evicted and compiled again", settings.MaxSize)
	}
	if settings.OnHang == "kill" && settings.HangAfter < time.Second {
		r.add(Note, "raise JITONCE_HANG_AFTER", "a fork that takes %v would be taken for a deadlock, and its program killed", settings.HangAfter)
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if level := strings.TrimSpace(string(scope)); level != "" && level != "0" && os.Geteuid() != 0 && settings.OnHang != "ignore" {
		r.add(Note, "ask for `sysctl kernel.yama.ptrace_scope=0`, or use `sudo jitonce doctor --pid`",
			"kernel.yama.ptrace_scope is %s, so the agent cannot look for deadlocks", level)
	}
}

// checkLaunch plans a run, to learn what it would warn of and which of the user's variables it would replace.
func (r *Report) checkLaunch(values config.Values) (starts bool) {
	plan, err := launch.Prepare(values, nil, runtimes.All(values.Settings()))
	if err != nil {
		r.add(Problem, refusesToStart, "%v", err)
		return false
	}
	for _, warning := range plan.Warnings {
		text, fix, _ := strings.Cut(warning, "; ")
		r.add(Note, cmp.Or(fix, "none is needed; the program still runs"), "%s", text)
	}
	user := launch.NewEnvironment(os.Environ())
	for _, name := range slices.Sorted(maps.Keys(plan.Env.Changes())) {
		value := user.Get(name)
		kept := slices.Contains(strings.Split(plan.Env.Get(name), ":"), strings.Split(value, ":")[0])
		if value != "" && !kept && !strings.HasPrefix(name, config.Prefix) {
			r.add(Note, "unset it, unless programs also run without jitonce", "%s=%s is not used under `jitonce run`", name, value)
		}
	}
	return true
}

// A riskyVariable is a runtime's own setting that does harm under jitonce.
type riskyVariable struct {
	name, runtime string
	values        []string // those that matter, in lower case; any if there are none
	effect        string
	fix           string // the default is to unset it
	total         bool   // nothing of the runtime is shared, so a trial would only find that again
}

func (v riskyVariable) isSet(user *launch.Environment) bool {
	value := user.Get(v.name)
	return value != "" && (v.values == nil || slices.Contains(v.values, strings.ToLower(value)))
}

func riskyVariables() []riskyVariable {
	const off = "turns off a cache that jitonce would share"
	on := []string{"1", "true"}
	jaxOn, jaxOff := strings.Fields("1 true t yes y on"), strings.Fields("0 false f no n off")
	return []riskyVariable{
		{name: "POCL_KERNEL_CACHE", runtime: "pocl", values: []string{"0"}, effect: off, total: true},
		{name: "NUMBA_DISABLE_JIT", runtime: "numba", values: on, effect: "turns Numba's compiler off", total: true},
		{name: "JAX_DISABLE_JIT", runtime: "jax", values: jaxOn, effect: "turns jax.jit off", total: true},
		{name: "JAX_ENABLE_COMPILATION_CACHE", runtime: "jax", values: jaxOff, effect: off, total: true},
		{name: "JAX_ENABLE_PGLE", runtime: "jax", values: jaxOn, effect: "leaves JAX with its own cache", total: true},
		{name: "LOOPY_NO_CACHE", runtime: "loopy", values: on, effect: off},
		{name: "SGKIT_DISABLE_NUMBA_CACHE", runtime: "numba", values: on, effect: off, fix: "set it to 0"},
		{name: "CUDA_CACHE_DISABLE", runtime: "cuda", values: on, effect: "makes the CUDA driver compile in every process"},
		{name: "NUMBA_THREADING_LAYER", values: []string{"omp"}, effect: "kills a forked child that runs a parallel function", fix: "use tbb"},
		{name: "NUMBA_THREADING_LAYER", values: []string{"workqueue"}, effect: "aborts when two threads run parallel functions", fix: "use tbb"},
		{name: "KMP_INIT_AT_FORK", runtime: "tbb", effect: "changes OpenMP in forked children, and is not needed against the TBB fork hang"},
		{name: "OMP_WAIT_POLICY", values: []string{"active"}, effect: "hides a forked child's OpenMP deadlock from the watcher"},
	}
}

func (r *Report) checkVariables(settings config.Settings) {
	user := launch.NewEnvironment(os.Environ()) // without what an enclosing run has set
	for _, v := range riskyVariables() {
		if v.isSet(user) && !settings.LeavesAlone(v.runtime) {
			r.add(Note, cmp.Or(v.fix, "unset it"), "%s=%s %s", v.name, user.Get(v.name), v.effect)
		}
	}
}

// isSwitchedOff reports whether the user has turned off a runtime's compiler or cache, by the runtime's own variable.
func isSwitchedOff(runtime string) bool {
	user := launch.NewEnvironment(os.Environ())
	return slices.ContainsFunc(riskyVariables(), func(v riskyVariable) bool { return v.runtime == runtime && v.total && v.isSet(user) })
}
