package runtimes

func init() {
	register(Runtime{
		Name:          "dolfinx",
		Gets:          LeftAlone,
		Note:          "rank 0 compiles and the others read its files, so keep its cache on a filesystem that all nodes share",
		Distributions: []string{"fenics-dolfinx"},
	})
	register(Runtime{
		Name:          "firedrake",
		Gets:          LeftAlone,
		Note:          "its ranks compile together; its cache ignores the CPU, so set PYOP2_CACHE_DIR for each kind of node",
		Distributions: []string{"firedrake"},
	})
	register(Runtime{
		Name:          "pytensor",
		Gets:          LeftAlone,
		Note:          "it keys and caches the code that it generates, under its base_compiledir",
		Distributions: []string{"pytensor"},
	})
}
