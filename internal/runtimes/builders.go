package runtimes

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/runtimes/cc"
)

// NoRaces is what a runtime gets whose own cache stays in use, but without its races and its dead builders' locks.
const NoRaces = "no races"

// directoriesVariable lists the variables in which each Python process makes a directory of its own.
const directoriesVariable = config.InternalPrefix + "DIRECTORIES"

// builders is the part of the table for runtimes that write C and call a compiler. hooks/building.py serves them.
// The `builders` setting adds to it, and replaces rows of the same name.
func builders(settings config.Settings) []launch.Runtime {
	rows := []launch.Runtime{
		{Name: "cc", Gets: Once, Note: "for compilers that are called through `jitonce cc`"},
		{Name: "codepy", Gets: Once, Distributions: []string{"codepy"}, Hooks: hook("codepy", "codepy.jit")},
		{
			Name: "cython", Gets: Once, Distributions: []string{"cython"}, Note: "for pyximport and cython.inline",
			Hooks: map[string]string{
				"pyximport.pyximport":   "cython.pyximport",
				"pyximport._pyximport3": "cython.pyximport",
				"Cython.Build.Inline":   "cython.inline",
				"Cython.Compiler.Main":  "cython.translations",
			},
		},
		{
			Name: "dace", Gets: NoRaces, Distributions: []string{"dace"},
			Note:  "its C++ compiles are shared too, but each node runs CMake once for each program and process",
			Hooks: hook("dace", "dace.sdfg.sdfg", "dace.codegen.compiler"),
		},
		{Name: "devito", Gets: Once, Distributions: []string{"devito"}, Hooks: hook("devito", "devito.arch.compiler")},
		{
			Name: "dolfinx", Gets: NoRaces, Distributions: []string{"fenics-dolfinx", "fenics-ffcx"},
			Note:  "FFCx keeps its own cache, which ignores the CPU; forms that it lacks are compiled once",
			Hooks: hook("dolfinx", "ffcx.codegeneration.jit", "ffcx.compiler"),
		},
		{
			Name: "firedrake", Gets: LeftAlone, Distributions: []string{"firedrake"},
			Note: "its ranks compile together; its cache ignores the CPU, so set PYOP2_CACHE_DIR for each kind of node",
		},
		{
			Name: "pytensor", Gets: Once, Distributions: []string{"pytensor"},
			Note:  "for its C back end; what it generates for Numba stays in its own cache",
			Hooks: hook("pytensor", "pytensor.configdefaults", "pytensor.link.c.cmodule"),
		},
		{
			Name: "sympy", Gets: Once, Distributions: []string{"sympy"}, Note: "for autowrap's Cython back end",
			Hooks: hook("sympy", "sympy.utilities.autowrap"),
		},
	}
	for name, builder := range settings.Builders {
		row := launch.Runtime{Name: name, Gets: Once, Note: "by the `builders` setting", Prepare: prepareBuilder(name, builder)}
		if builder.CC == "" && builder.CXX == "" {
			row.Gets = Isolation
		}
		rows = append(slices.DeleteFunc(rows, func(r launch.Runtime) bool { return r.Name == name }), row)
	}
	return rows
}

// prepareBuilder serves a tool that jitonce does not know, through the variables that the user has named.
func prepareBuilder(name string, builder config.Builder) func(*launch.Setup) error {
	return func(s *launch.Setup) error {
		// Without a scratch directory the tool keeps its own, and the agent's failure to start says why.
		if directory := filepath.Join(s.Private(name), "first"); builder.Directory != "" && s.RunDir != "" && os.MkdirAll(directory, 0o700) == nil {
			s.Env.Set(builder.Directory, directory)
			s.Env.Prepend(cc.BaseVariable, directory, ":")
			s.Env.Prepend(directoriesVariable, builder.Directory, ",")
		}
		return errors.Join(cc.Wrap(s, builder.CC, "cc"), cc.Wrap(s, builder.CXX, "c++"))
	}
}

// SlotVerbs has `slot`, by which a process takes a directory under a lasting one that no other living process has.
func SlotVerbs(c *agent.Conn) map[string]agent.Handler {
	claim := func(_ context.Context, request protocol.Frame) (protocol.Frame, error) {
		if parent := request.Fields["parent"]; rundir.IsLasting(parent) {
			if slot, err := rundir.NarrowSlot(filepath.Join(parent, "0"), c.Program.PID); err == nil {
				return agent.OK(protocol.Fields{"path": slot}), nil
			}
		}
		return agent.OK(nil), nil
	}
	return map[string]agent.Handler{"slot": claim}
}
