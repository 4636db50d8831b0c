// Package trial compiles tiny kernels under `jitonce run`, to learn whether a job's would work and be shared.
//
// A Bench is a temporary store and scratch directory, so trials leave no mark on the user's (bench.go). Try runs
// a Kernel (kernel.go, kernels.py) there in one process, and then in a second, which should load it. Each process has
// a time limit, and its output says what the cache did (process.go).
package trial

import (
	"context"
	"slices"

	"github.com/jitonce/jitonce/internal/config"
)

// An Outcome says how much a trial showed.
type Outcome string

// The outcomes. They are part of `doctor --json`.
const (
	Untried  Outcome = ""
	Shared   Outcome = "shared"   // one process compiled the kernel and another loaded it, both with the right result
	Compiled Outcome = "compiled" // the result was right, and the mode rules out a load
	Hooked   Outcome = "hooked"   // the hooks were installed, and nothing was compiled
	Failed   Outcome = "failed"
)

// GaveResult reports whether a kernel was compiled, and all went as it should.
func (o Outcome) GaveResult() bool { return o == Shared || o == Compiled }

// Describe words the outcome for a table.
func (o Outcome) Describe() string {
	return map[Outcome]string{
		Untried: "not tried", Shared: "compiled, then loaded", Compiled: "compiled", Hooked: "hooks only", Failed: "failed",
	}[o]
}

// A Fault is the way in which a trial failed.
type Fault int

// The faults.
const (
	None          Fault = iota
	FailsAlone          // it fails without jitonce too
	FailsUnder          // it fails under jitonce only
	Warns               // it works, but jitonce warned
	NeverAsks           // it works, but its compile did not reach the agent
	CompilesAgain       // it works, but the second process did not load it
)

// A Result is the end of one trial.
type Result struct {
	Outcome Outcome
	Fault   Fault
	Cause   string // may be empty, for the last two faults
}

func failed(fault Fault, cause string) Result { return Result{Failed, fault, cause} }

// Try runs a kernel. Different kernels may be tried at the same time.
func (b *Bench) Try(ctx context.Context, kernel Kernel) Result {
	first := b.run(ctx, kernel, b.mode)
	switch {
	case first.failure != "" || first.warning != "":
		return b.blame(ctx, kernel, first)
	case first.onlyImported:
		return Result{Outcome: Hooked}
	case b.mode == config.NoCache && first.remark == "":
		return Result{Outcome: Compiled}
	case !slices.ContainsFunc(first.requests, func(r request) bool { return r.runtime == kernel.entries }):
		return failed(NeverAsks, first.remark)
	case b.mode == config.Recache:
		return Result{Outcome: Compiled}
	}

	second := b.run(ctx, kernel, b.mode)
	if second.failure != "" || second.warning != "" {
		return b.blame(ctx, kernel, second)
	}
	loaded := false
	for _, request := range second.requests {
		if !request.hit {
			return failed(CompilesAgain, request.reason)
		}
		loaded = loaded || request.runtime == kernel.entries
	}
	if !loaded {
		return failed(CompilesAgain, "")
	}
	return Result{Outcome: Shared}
}

// blame explains a process that went wrong. If it failed, the kernel is run once more, as if jitonce were absent.
func (b *Bench) blame(ctx context.Context, kernel Kernel, p process) Result {
	if p.failure == "" {
		return failed(Warns, p.warning)
	}
	if alone := b.run(ctx, kernel, config.Bypass); alone.failure != "" {
		return failed(FailsAlone, alone.failure)
	}
	return failed(FailsUnder, p.failure)
}
