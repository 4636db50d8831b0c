package runtimes

func init() {
	register(Runtime{
		Name:          "tbb",
		Gets:          Guarded,
		Note:          "fork does not deadlock between Numba's TBB layer and MKL",
		Distributions: []string{"tbb"},
		Hooks:         map[string]string{"numba.np.ufunc.tbbpool": "mkl_first"},
	})
	register(Runtime{
		Name:          "multiprocessing",
		Gets:          Guarded,
		Note:          "a hang report says how a pool's worker died",
		Distributions: []string{"multiprocess"},
		Hooks:         map[string]string{"multiprocessing.pool": "pools", "multiprocess.pool": "pools"},
	})
}
