package runtimes

func init() {
	register(Runtime{
		Name:          "triton",
		Gets:          Once,
		Distributions: []string{"triton", "pytorch-triton", "pytorch-triton-rocm"},
		Hooks: map[string]string{
			"triton.compiler.compiler": "triton.kernels",
			"triton.runtime.build":     "triton.launchers",
			"triton.runtime.autotuner": "triton.tuning",
		},
		Prepare: func(s *Setup) error {
			s.Env.Set("TRITON_CACHE_DIR", s.Private("triton"))
			return nil
		},
	})
}
