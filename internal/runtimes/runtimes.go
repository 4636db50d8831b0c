// Package runtimes is the table of the JIT runtimes that jitonce knows.
//
// For most of them the table is all the Go code there is: their adapters are hooks in python/jitonce/hooks.
// One that needs more has a package below this one.
package runtimes

import (
	"maps"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes/bohrium"
	"github.com/jitonce/jitonce/internal/runtimes/cuda"
	"github.com/jitonce/jitonce/internal/runtimes/numba"
	"github.com/jitonce/jitonce/internal/runtimes/pocl"
	"github.com/jitonce/jitonce/internal/runtimes/triton"
)

// What a runtime gets from jitonce.
const (
	Once      = "once"       // each kernel is compiled once for the cluster
	Isolation = "isolation"  // its own cache is moved to the node
	LeftAlone = "left alone" // it coordinates its own ranks
	Guarded   = "guarded"    // it compiles nothing, but a hook prevents or explains its hangs
)

var table = []launch.Runtime{
	{
		Name: "bohrium", Gets: Once, Distributions: []string{"bohrium-api"}, Prepare: bohrium.Prepare,
		Hooks: hook("bohrium", "bohrium_api"),
	},
	{
		Name: "cuda", Gets: Isolation, Note: "the driver's cache has no known format", Prepare: cuda.Prepare,
		Hooks: withServers(hook("cuda", "cuda.bindings", "cupy", "jax", "numba.cuda", "pycuda", "tensorflow", "torch", "warp")),
	},
	{
		Name: "cupy", Gets: Once, Note: "before version 14 it gets only isolation",
		Distributions: []string{"cupy", "cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x", "cupy-rocm-7-0"},
		Hooks:         hook("cupy", "cupy.cuda.compiler"), Prepare: isolate("CUPY_CACHE_DIR", "cupy"),
	},
	{
		Name: "inductor", Gets: Once, Distributions: []string{"torch"},
		Note: "before torch 2.8 it shares C++ builds and Triton kernels, but not graphs",
		Hooks: withServers(map[string]string{
			"torch._inductor.codecache":                     "inductor.builds",
			"torch._functorch._aot_autograd.autograd_cache": "inductor.graphs",
			"torch._inductor.runtime.autotune_cache":        "inductor.tuning",
			"torch._inductor.runtime.triton_heuristics":     "inductor.autotuners",
		}),
		Prepare: private("TORCHINDUCTOR_CACHE_DIR", "inductor"),
	},
	{Name: "jax", Gets: Once, Distributions: []string{"jax"}, Hooks: hook("jax", "jax._src.compiler")},
	{
		Name: "loopy", Gets: Once, Distributions: []string{"loopy"}, Prepare: switchOff("LOOPY_NO_CACHE"),
		Hooks: map[string]string{
			"pytools.persistent_dict": "pytools", "loopy.tools": "loopy", "loopy.schedule": "loopy",
			"loopy.codegen": "loopy", "loopy.target.execution": "loopy",
		},
	},
	{Name: "miopen", Gets: Isolation, Prepare: isolateMIOpen},
	{
		Name: "multiprocessing", Gets: Guarded, Note: "a hang report says how a pool's worker died",
		Distributions: []string{"multiprocess"}, Hooks: hook("pools", "multiprocessing.pool", "multiprocess.pool"),
	},
	{Name: "neo", Gets: Isolation, Prepare: isolate("NEO_CACHE_DIR", "neo")},
	{
		Name: "numba", Gets: Once, Distributions: []string{"numba"}, Prepare: numba.Prepare,
		Hooks: map[string]string{"numba": "numba", "numba.cuda.dispatcher": "numba_cuda"},
	},
	{Name: "pocl", Gets: Once, Distributions: []string{"pocl-binary-distribution"}, Prepare: pocl.Prepare},
	{
		Name: "pycuda", Gets: Isolation, Distributions: []string{"pycuda"}, Hooks: hook("pycuda", "pycuda.compiler"),
		Prepare: isolate("PYCUDA_CACHE_DIR", "pycuda"),
	},
	{
		Name: "pyopencl", Gets: Once, Distributions: []string{"pyopencl"}, Prepare: switchOff("PYOPENCL_NO_CACHE"),
		Hooks: map[string]string{
			"pytools.persistent_dict": "pytools", "pyopencl.cache": "pyopencl",
			"pyopencl.invoker": "loopy", "pyopencl.scan": "loopy",
		},
	},
	{
		Name: "tbb", Gets: Guarded, Note: "fork does not deadlock between Numba's TBB layer and MKL",
		Distributions: []string{"tbb"}, Hooks: hook("mkl_first", "numba.np.ufunc.tbbpool"),
	},
	{
		Name: "torch-extensions", Gets: Once, Distributions: []string{"torch"},
		Hooks: hook("torch_extensions", "torch.utils.cpp_extension"),
	},
	{
		Name: "triton", Gets: Once, Distributions: []string{"triton", "pytorch-triton", "pytorch-triton-rocm"},
		Hooks: withServers(map[string]string{
			"triton.compiler.compiler": "triton.kernels",
			"triton.runtime.build":     "triton.launchers",
			"triton.runtime.autotuner": "triton.tuning",
		}),
		Prepare: private("TRITON_CACHE_DIR", "triton"),
	},
	{Name: "warp", Gets: Isolation, Distributions: []string{"warp-lang"}, Prepare: isolate("WARP_CACHE_PATH", "warp")},
}

// Extensions lists what runtimes add to the agent.
func Extensions() []agent.Extension {
	return []agent.Extension{
		{Verbs: bohrium.Verbs}, {Verbs: cuda.Verbs}, {Watch: new(numba.Watcher).Watch}, {Verbs: pocl.Verbs},
		{Verbs: triton.Verbs},
	}
}

// Libraries lists the C libraries that runtimes preload, for a package to ship.
func Libraries() []launch.Library { return []launch.Library{numba.Guard, pocl.Shim} }

// All lists the runtimes by name. The `isolate` setting adds to the table, and replaces rows of the same name.
func All(settings config.Settings) []launch.Runtime {
	all := slices.Concat(table, builders(settings))
	all = slices.DeleteFunc(all, func(r launch.Runtime) bool { return settings.Isolate[r.Name] != "" })
	for name, variable := range settings.Isolate {
		all = append(all, launch.Runtime{Name: name, Gets: Isolation, Prepare: isolate(variable, name)})
	}
	slices.SortFunc(all, func(a, b launch.Runtime) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// hook installs one hook when any of the modules is imported.
func hook(name string, modules ...string) map[string]string {
	hooks := map[string]string{}
	for _, module := range modules {
		hooks[module] = name
	}
	return hooks
}

// withServers adds the hook that gives a runtime's variable back to vLLM and SGLang, which keep its cache themselves.
func withServers(hooks map[string]string) map[string]string {
	maps.Copy(hooks, hook("moved", "vllm", "sglang.srt.environ"))
	return hooks
}

// private is for a runtime that jitonce caches for. Its own cache becomes a working directory for one run.
func private(variable, name string) func(*launch.Setup) error {
	return func(s *launch.Setup) error {
		s.Env.Move(variable, s.Private(name))
		return nil
	}
}

// isolate is for a runtime that keeps its own cache, which moves to the node.
func isolate(variable, name string) func(*launch.Setup) error {
	return func(s *launch.Setup) error {
		s.Isolate(variable, name)
		return nil
	}
}

func isolateMIOpen(s *launch.Setup) error {
	s.Isolate("MIOPEN_CUSTOM_CACHE_DIR", "miopen")
	// A database that the user named may hold hours of tuning, which no compile brings back.
	if s.Env.Get("MIOPEN_USER_DB_PATH") == "" {
		s.Isolate("MIOPEN_USER_DB_PATH", "miopen")
	}
	return nil
}

// switchOff sets a runtime's own "no cache" variable in mode nocache.
func switchOff(variable string) func(*launch.Setup) error {
	return func(s *launch.Setup) error {
		if s.Settings.Mode == config.NoCache {
			s.Env.Set(variable, "1")
		}
		return nil
	}
}
