// Package launch builds a program's environment, and becomes the program.
//
// Prepare chooses the run's directory, lets each Runtime edit the Environment, and installs the Python hooks.
// Exec then replaces this process with the program, so that nothing stands between the program and its launcher.
package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// The variables that hooks read.
const (
	BinaryVariable  = config.InternalPrefix + "BINARY"
	HooksVariable   = config.InternalPrefix + "HOOKS"
	importsVariable = config.InternalPrefix + "IMPORTS"
	// The first Python of a run sets this, so that those which it starts print no summary of their own.
	summaryVariable = config.InternalPrefix + "SUMMARY"
)

// A Plan is a run that has not begun.
type Plan struct {
	Env      *Environment
	RunDir   string // empty in mode bypass, and where no directory can be made
	Warnings []string
}

// Prepare plans a run of command, which may be empty. Only bad usage is an error; other trouble is a warning.
func Prepare(values config.Values, command []string, all []Runtime) (*Plan, error) {
	settings := values.Settings()
	if err := checkRuntimes(settings, all, values["runtimes"].Source); err != nil {
		return nil, err
	}
	plan := &Plan{Env: NewEnvironment(os.Environ())}
	plan.exportSettings(values)
	if settings.Mode == config.Bypass {
		return plan, nil
	}

	setup := &Setup{Settings: settings, Command: command, Env: plan.Env}
	setup.Binary, _ = os.Executable()
	scratch := host.FindLastingScratch(settings.Local).Path
	if scratch == "" && config.CacheHome() != "" {
		// The agent cannot start, and will say so. If the home can take them, runtimes still stay off their shared caches.
		scratch = host.FindScratch(config.CacheHome()).Path
	}
	if run := rundir.NewRun(scratch); scratch != "" && host.CanCreateIn(filepath.Dir(run)) {
		setup.Scratch, setup.RunDir, plan.RunDir = scratch, run, run
	}
	plan.Env.Set(BinaryVariable, setup.Binary)
	plan.Env.SetPath(rundir.Variable, setup.RunDir)
	if len(command) > 0 {
		plan.Env.Set(config.CommandVariable, host.CommandName(command))
		delete(plan.Env.values, summaryVariable)
	}

	var imports []string
	for _, runtime := range all {
		if settings.LeavesAlone(runtime.Name) {
			continue
		}
		for trigger, hook := range runtime.Hooks {
			imports = append(imports, trigger+"="+hook)
		}
		if runtime.Prepare != nil {
			if err := runtime.Prepare(setup); err != nil {
				plan.Warnings = append(plan.Warnings, err.Error())
			}
		}
	}
	slices.Sort(imports)
	plan.installHooks(scratch, imports)
	return plan, nil
}

// exportSettings puts in variables what flags and files said, so that no other process of the job needs to read a file.
func (p *Plan) exportSettings(values config.Values) {
	for _, option := range config.Options() {
		if value := values[option.Name]; value.Source == config.SourceDefault {
			delete(p.Env.values, option.Variable())
		} else {
			p.Env.values[option.Variable()] = value.WithPassword()
		}
	}
}

func (p *Plan) installHooks(scratch string, imports []string) {
	hooks, err := hooksAsset().ensureOnce("hooks", scratch)
	if err != nil {
		p.Warnings = append(p.Warnings, fmt.Sprintf("cannot install the Python hooks (%v), so compiles are not shared; "+
			"set XDG_CACHE_HOME to a writable directory", err))
		return
	}
	p.Env.Set(HooksVariable, hooks)
	p.Env.Set(importsVariable, strings.Join(imports, ","))
	p.Env.Prepend("PYTHONPATH", hooks, ":")
}

// checkRuntimes refuses a name in the `runtimes` setting, such as -nmuba, that is no runtime's.
func checkRuntimes(settings config.Settings, all []Runtime, source string) error {
	var names []string
	for _, runtime := range all {
		names = append(names, runtime.Name)
	}
	for _, choice := range settings.Runtimes {
		if !slices.Contains(names, choice[1:]) {
			return fmt.Errorf("%s: %q is not a runtime; use one of %s", source, choice[1:], strings.Join(names, ", "))
		}
	}
	return nil
}
