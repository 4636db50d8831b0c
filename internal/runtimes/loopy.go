package runtimes

import "github.com/jitonce/jitonce/internal/config"

func init() {
	register(Runtime{
		Name:          "loopy",
		Gets:          Once,
		Distributions: []string{"loopy"},
		Hooks: map[string]string{
			"pytools.persistent_dict": "pytools",
			"loopy.tools":             "loopy",
			"loopy.schedule":          "loopy",
			"loopy.codegen":           "loopy",
			"loopy.target.execution":  "loopy",
		},
		Prepare: switchesOffBy("LOOPY_NO_CACHE"),
	})
	register(Runtime{
		Name:          "pyopencl",
		Gets:          Once,
		Distributions: []string{"pyopencl"},
		Hooks: map[string]string{
			"pytools.persistent_dict": "pytools",
			"pyopencl.cache":          "pyopencl",
			"pyopencl.invoker":        "loopy",
			"pyopencl.scan":           "loopy",
		},
		Prepare: switchesOffBy("PYOPENCL_NO_CACHE"),
	})
}

func switchesOffBy(variable string) func(*Setup) error {
	return func(s *Setup) error {
		if s.Settings.Mode == config.NoCache {
			s.Env.Set(variable, "1")
		}
		return nil
	}
}
