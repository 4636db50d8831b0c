package hang

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/diagnose/hang/pystack"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/ui"
)

const maxFramesShown = 20

// Death is the end of a pool's worker.
type Death struct {
	PID      int
	ExitCode int // negative for a signal, as in multiprocessing
}

func (d Death) String() string {
	if name := unix.SignalName(unix.Signal(-d.ExitCode)); name != "" {
		return fmt.Sprintf("worker %d was killed by %s", d.PID, name)
	}
	return fmt.Sprintf("worker %d exited with status %d", d.PID, d.ExitCode)
}

// Report explains a hang to the program's owner.
type Report struct {
	Kind      Kind            `json:"kind"`
	Host      string          `json:"host"`
	Rank      string          `json:"rank"`
	PID       int             `json:"pid"`
	Program   string          `json:"program"`
	Cause     string          `json:"cause"`
	Libraries []string        `json:"libraries"`
	Stack     []pystack.Frame `json:"python_stack"` // innermost first
	Remedy    string          `json:"remedy"`
}

// Report puts the hang into words.
func (h Hang) Report() Report {
	labels := host.LabelsOf(h.Process.PID)
	report := Report{
		Kind: h.Kind, Host: labels.Node, Rank: labels.Rank, PID: h.Process.PID, Program: h.Process.Name,
		Libraries: append([]string{}, h.Libraries...), Stack: append([]pystack.Frame{}, h.Stack...),
	}
	report.Cause, report.Remedy = h.explain()
	return report
}

func (h Hang) explain() (cause, remedy string) {
	switch h.Kind {
	case ForkHandlers:
		cause = "fork is stuck in its handlers: one library's handler waits for a thread or a lock that another's has blocked"
		remedy = "start processes with posix_spawn or multiprocessing's spawn method, or fork before any thread starts"
		if slices.ContainsFunc(h.Libraries, func(name string) bool { return hasPrefix(name, "tbbpool") }) {
			remedy = "Numba's TBB layer clashes with MKL's threads; use `jitonce run`, or set MKL_THREADING_LAYER=TBB"
		}
	case OpenMPChild:
		cause = "this forked child waits for GNU OpenMP threads that only its parent has"
		remedy = "start children with exec or multiprocessing's spawn method, or fork before the first parallel region"
	case DeadWorker:
		cause = "a pool waits for the result of a worker that died"
		for _, death := range h.Deaths {
			cause += "; " + death.String()
		}
		remedy = "fix what ended the worker; `jitonce bisect` tells whether a cached kernel did. " +
			"concurrent.futures.ProcessPoolExecutor raises an error instead of waiting"
		if slices.ContainsFunc(h.Deaths, func(d Death) bool { return d.ExitCode == -int(unix.SIGKILL) }) {
			remedy = "SIGKILL usually means that memory ran out; ask for more, or use fewer workers"
		}
	}
	return cause, remedy
}

// Lines returns the report as text that is safe for a terminal.
func (r Report) Lines() []string {
	place := "host " + r.Host
	if r.Rank != "" {
		place += ", rank " + r.Rank
	}
	lines := []string{fmt.Sprintf("deadlock on %s, pid %d (%s): %s", place, r.PID, r.Program, r.Cause)}
	if len(r.Libraries) > 0 {
		lines = append(lines, "  libraries: "+strings.Join(r.Libraries, ", "))
	}
	if len(r.Stack) > 0 {
		lines = append(lines, "  Python stack (most recent call first):")
	}
	for i, frame := range r.Stack {
		if i == maxFramesShown {
			lines = append(lines, fmt.Sprintf("    and %d more calls", len(r.Stack)-i))
			break
		}
		lines = append(lines, fmt.Sprintf(`    File "%s", line %d, in %s`, frame.File, frame.Line, frame.Function))
	}
	lines = append(lines, "  remedy: "+r.Remedy)
	for i := range lines {
		lines[i] = ui.Text(lines[i])
	}
	return lines
}
