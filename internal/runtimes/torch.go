package runtimes

func init() {
	register(Runtime{
		Name:          "inductor",
		Gets:          Once,
		Note:          "before torch 2.8 it shares C++ builds and Triton kernels, but not graphs",
		Distributions: []string{"torch"},
		Hooks: map[string]string{
			"torch._inductor.codecache":                     "inductor.builds",
			"torch._functorch._aot_autograd.autograd_cache": "inductor.graphs",
			"torch._inductor.runtime.autotune_cache":        "inductor.tuning",
		},
		Prepare: func(s *Setup) error {
			s.Env.Set("TORCHINDUCTOR_CACHE_DIR", s.Private("inductor"))
			return nil
		},
	})
	register(Runtime{
		Name:          "torch-extensions",
		Gets:          Once,
		Distributions: []string{"torch"},
		Hooks:         map[string]string{"torch.utils.cpp_extension": "torch_extensions"},
	})
}
