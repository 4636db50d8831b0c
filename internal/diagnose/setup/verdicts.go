package setup

import (
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/diagnose/setup/trial"
)

const (
	repairPython = "activate the job's environment first, or repair that Python"
	obeyWarning  = "do as that says; jobs would get the same warning"
)

func (r *Report) judgeHooks(result trial.Result) {
	switch python := r.Python.Path; result.Fault {
	case trial.None:
	case trial.FailsAlone:
		r.add(Problem, repairPython, "%s fails, without jitonce too: %s", python, result.Cause)
	case trial.FailsUnder:
		r.add(Problem, "please report this; `--mode bypass` runs a job as if jitonce were absent",
			"%s works without jitonce, but fails under it: %s", python, result.Cause)
	case trial.Warns:
		r.add(Problem, obeyWarning, "jitonce warned while it ran %s: %s", python, result.Cause)
	case trial.NeverAsks:
		r.add(Problem, "install jitonce's wheel in that Python, or start the interpreter itself instead of a wrapper",
			"the hooks do not load in %s, so it shares nothing%s", python, detail(result))
	case trial.CompilesAgain:
		r.add(Problem, moveScratch, "a second process did not load what the first had stored%s", detail(result))
	}
}

func (r *Report) judgeRuntime(name string, result trial.Result) {
	leaveAlone := "set JITONCE_RUNTIMES=-" + name + " to leave it alone"
	switch result.Fault {
	case trial.None:
	case trial.FailsAlone:
		if mayBeIncomplete(name) {
			r.add(Note, "none is needed, unless jobs use it on this node", "%s fails here, without jitonce too: %s", name, result.Cause)
		} else {
			r.add(Problem, "reinstall it, or remove it if no job uses it", "%s fails, without jitonce too: %s", name, result.Cause)
		}
	case trial.FailsUnder:
		r.add(Problem, leaveAlone+", and please report this", "%s works without jitonce, but fails under it: %s", name, result.Cause)
	case trial.Warns:
		fix := obeyWarning
		if strings.HasPrefix(result.Cause, "cannot hook") {
			fix = "use a version of " + name + " that this jitonce supports, or " + leaveAlone
		}
		r.add(Problem, fix, "jitonce warned while it tried %s: %s", name, result.Cause)
	case trial.NeverAsks:
		r.add(Problem, "look for a variable or a file that turns its compiler or its cache off, or "+leaveAlone,
			"%s works, but its compile did not reach jitonce, so nothing is shared", name)
	case trial.CompilesAgain:
		fix := "remove that cause, or "
		if result.Cause == "" {
			fix = "run a job twice and ask `jitonce explain` why, or "
		}
		r.add(Problem, fix+leaveAlone, "%s works, but a second process compiled the same kernel again%s", name, detail(result))
	}
}

// mayBeIncomplete is true of the runtimes that a sound node can have in part. Those for GPUs may need the driver.
// The others are often there for another purpose, and lack what only a build needs: setuptools, or libc's files.
func mayBeIncomplete(name string) bool {
	return slices.Contains([]string{"bohrium", "cupy", "inductor", "torch-extensions", "triton", "cc", "codepy", "cython"}, name)
}

func detail(result trial.Result) string {
	if result.Cause == "" {
		return ""
	}
	return ": " + result.Cause
}
