package runtimes

import (
	"errors"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

func init() {
	hooks := map[string]string{}
	for _, module := range []string{"cuda.bindings", "cupy", "jax", "numba.cuda", "pycuda", "tensorflow", "torch", "warp"} {
		hooks[module] = "cuda"
	}
	register(Runtime{Name: "cuda", Gets: Isolation, Note: "the driver's cache has no known format", Hooks: hooks, Prepare: prepareCUDA})
}

// CUDADirectory returns a process's own cache, given its CUDA_CACHE_PATH: the children of one launcher inherit the same.
// It is empty if the program has chosen that path itself.
func CUDADirectory(inherited string, pid int) string {
	parent := filepath.Dir(inherited)
	if filepath.Base(parent) != "cuda" || !rundir.IsLasting(parent) {
		return ""
	}
	slot, err := rundir.NarrowSlot(inherited, pid)
	if err != nil {
		return ""
	}
	return slot
}

// prepareCUDA looks for no GPU: the environment may be copied to a node that has one.
func prepareCUDA(s *Setup) error {
	directory := s.Private("cuda")
	if s.Settings.Mode == config.NoCache {
		s.Env.Set("CUDA_CACHE_DISABLE", "1")
	} else if len(s.Command) == 0 { // a shell's programs come and go unseen, so no slot could be given back
		directory = filepath.Join(s.Lasting("cuda"), "env")
	} else if slot, err := rundir.ClaimSlot(s.Lasting("cuda"), s.RunDir); err == nil {
		directory = slot
	}
	s.Env.Set("CUDA_CACHE_PATH", directory)

	if s.Env.Get("CUDA_CACHE_DIR") == "" {
		return nil
	}
	if rank := host.CurrentLabels("").Rank; rank != "" && rank != "0" {
		return nil
	}
	return errors.New("CUDA_CACHE_DIR is set, which the CUDA driver does not document; jitonce sets CUDA_CACHE_PATH, so you can unset it")
}
