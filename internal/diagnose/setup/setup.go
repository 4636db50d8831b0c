// Package setup checks what a job would meet on this node: stores, scratch, runtimes and settings.
// It then tries the runtimes that it found, through package trial.
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
)

// Level says whether a finding needs action.
type Level string

// The levels.
const (
	Problem Level = "problem" // jobs fail, or share nothing
	Note    Level = "note"    // it may be what the user wants
)

// Finding is something risky or useless, and what to do about it.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix"`
}

// Log is the end of the log that this user's agents keep on the node.
type Log struct {
	Path     string   `json:"path"`
	Messages []string `json:"messages"`
}

const shownMessages = 10

// Report is the state of this node and environment.
type Report struct {
	Store      Directory   `json:"store"`
	ReadStores []Directory `json:"read_stores"`
	Scratch    Directory   `json:"scratch"`
	Flavour    string      `json:"flavour"`
	Labels     host.Labels `json:"labels"`
	Python     Python      `json:"python"`
	Runtimes   []Runtime   `json:"runtimes"`
	Findings   []Finding   `json:"findings"`
	Log        Log         `json:"log"`
}

const refusesToStart = "correct it; until then `jitonce run` refuses to start"

// Check examines the node. Its arguments are what loading the settings returned, so that their faults become findings.
// It installs the hooks, as a run would, but neither makes the store nor adds to it. It fails only if interrupted.
func Check(ctx context.Context, values config.Values, ignored []string, invalid error) (Report, error) {
	r := Report{Flavour: host.Flavour(), Labels: host.CurrentLabels(""), ReadStores: []Directory{}, Findings: []Finding{}}
	r.Log.Messages = []string{}
	if invalid != nil {
		r.add(Problem, refusesToStart, "%v", invalid)
	}
	if values == nil {
		values = config.Defaults()
	}
	for _, warning := range ignored {
		r.add(Note, "correct its name, or remove it", "%s", warning)
	}
	settings := values.Settings()
	r.checkStores(settings)
	r.checkScratch(settings)
	r.checkRuntimes(ctx, settings)
	r.checkSettings(settings)
	starts := r.checkLaunch(values) && invalid == nil
	r.checkVariables(settings)
	// Where a run does not start or has no scratch directory, a finding already says so.
	if !starts || r.Scratch.Path == "" || settings.Mode == config.Bypass {
		return r, nil
	}
	r.checkAgent(values)
	// The trials have processes and files to remove. Until here a signal ends us at once, as it must if a store hangs.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if r.tryRuntimes(ctx, values); ctx.Err() != nil {
		return r, errors.New("interrupted")
	}
	return r, nil
}

func (r *Report) add(level Level, fix, format string, arguments ...any) {
	r.Findings = append(r.Findings, Finding{level, fmt.Sprintf(format, arguments...), fix})
}
