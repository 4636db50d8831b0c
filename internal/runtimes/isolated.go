package runtimes

import (
	"os"

	"github.com/jitonce/jitonce/internal/config"
)

func init() {
	pycuda := isolated("pycuda", "PYCUDA_CACHE_DIR")
	pycuda.Distributions, pycuda.Hooks = []string{"pycuda"}, map[string]string{"pycuda.compiler": "pycuda"}
	register(pycuda)

	warp := isolated("warp", "WARP_CACHE_PATH")
	warp.Distributions = []string{"warp-lang"}
	register(warp)

	register(isolated("neo", "NEO_CACHE_DIR"))
	register(Runtime{Name: "miopen", Gets: Isolation, Prepare: func(s *Setup) error {
		s.isolate("miopen", "MIOPEN_CUSTOM_CACHE_DIR")
		// A database that the user named may hold hours of tuning, which no compile brings back.
		if s.Env.Get("MIOPEN_USER_DB_PATH") == "" {
			s.isolate("miopen", "MIOPEN_USER_DB_PATH")
		}
		return nil
	}})
}

// isolated describes a runtime of which we know only the variable that moves its cache.
func isolated(name, variable string) Runtime {
	return Runtime{Name: name, Gets: Isolation, Prepare: func(s *Setup) error {
		s.isolate(name, variable)
		return nil
	}}
}

// isolate points a variable at a directory on the node. It makes the directory, because some runtimes will not.
func (s *Setup) isolate(name, variable string) {
	directory := s.Lasting(name)
	if s.Settings.Mode == config.NoCache || s.Settings.Mode == config.Recache {
		directory = s.Private(name)
	}
	// Where it cannot be made, the runtime is better off with its own cache.
	if os.MkdirAll(directory, 0o700) == nil {
		s.Env.Set(variable, directory)
	}
}
