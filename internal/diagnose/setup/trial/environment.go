package trial

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/host"
)

// UserEnvironment is the environment without what an enclosing `jitonce run` has set. An empty item in PYTHONPATH
// means the working directory, which may hold anybody's files, so that is left out too.
func UserEnvironment() []string {
	pairs := launch.NewEnvironment(os.Environ()).Pairs()
	for i, pair := range pairs {
		if path, found := strings.CutPrefix(pair, "PYTHONPATH="); found {
			items := slices.DeleteFunc(strings.Split(path, ":"), func(item string) bool { return filepath.Clean(item) == "." })
			pairs[i] = "PYTHONPATH=" + strings.Join(items, ":")
		}
	}
	return pairs
}

// kernelEnvironment has no settings, which the bench gives itself. Nor has it a launcher's variables: a runtime that
// imports MPI would take them to mean that it is one of the job's ranks, and wait for the others.
func kernelEnvironment(dir string) []string {
	pairs := slices.DeleteFunc(UserEnvironment(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.HasPrefix(name, config.Prefix) || host.IsLaunchers(name)
	})
	// A login node has no GPU, and on other nodes JAX would take most of the GPU's memory.
	pairs = append(pairs, "JAX_PLATFORMS=cpu", "JAX_PLATFORM_NAME=cpu", "CCACHE_DISABLE=1")
	// Without jitonce, or once a hook has failed, a runtime writes to the cache that the user has named.
	for _, name := range []string{"NUMBA_CACHE_DIR", "POCL_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"} {
		pairs = append(pairs, name+"="+filepath.Join(dir, name))
	}
	return pairs
}
