package runtimes

func init() {
	register(Runtime{
		Name:          "numba",
		Gets:          Once,
		Distributions: []string{"numba"},
		Hooks:         map[string]string{"numba": "numba"},
		Prepare: func(s *Setup) error {
			// Where the hook cannot load, as under python -I, Numba's own cache at least is not shared with other runs.
			s.Env.Set("NUMBA_CACHE_DIR", s.Private("numba"))
			return nil
		},
	})
}
