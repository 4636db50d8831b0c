package runtimes

import (
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
)

// builders is the part of the table for runtimes that write C and call a compiler.
func builders(config.Settings) []launch.Runtime {
	return []launch.Runtime{
		{Name: "cc", Gets: Once, Note: "for compilers that are called through `jitonce cc`"},
		{
			Name: "dolfinx", Gets: LeftAlone, Distributions: []string{"fenics-dolfinx"},
			Note: "rank 0 compiles and the others read its files, so keep its cache on a filesystem that all nodes share",
		},
		{
			Name: "firedrake", Gets: LeftAlone, Distributions: []string{"firedrake"},
			Note: "its ranks compile together; its cache ignores the CPU, so set PYOP2_CACHE_DIR for each kind of node",
		},
		{
			Name: "pytensor", Gets: LeftAlone, Distributions: []string{"pytensor"},
			Note: "it keys and caches the code that it generates, under its base_compiledir",
		},
	}
}
