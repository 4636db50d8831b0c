// Package cli reads the command line, wires the other packages together, and prints text or JSON. Each command has a
// file, and Root lists them all.
package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/ui"
	"github.com/jitonce/jitonce/internal/version"
)

// Exit statuses of our own. The last three are those of env(1).
const (
	statusFailure   = 1
	statusUsage     = 125
	statusCannotRun = 126
	statusNotFound  = 127
)

// An exit ends the program with a status, after printing its error if it has one.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func badUsage(err error) error { return exit{statusUsage, err} }

// Root returns the whole tree of commands.
func Root() *cobra.Command {
	return rootOf(
		newRunCommand(), newEnvCommand(), newCCCommand(), newWarmCommand(),
		newJobsCommand(), newStatsCommand(), newExplainCommand(), newReportCommand(),
		newLsCommand(), newRmCommand(), newGCCommand(), newVerifyCommand(), newExportCommand(), newImportCommand(),
		newDoctorCommand(), newBisectCommand(), newConfigCommand(), newVersionCommand(),
	)
}

// rootFor spares `run` and `cc`, which start in every rank and for every compile, the making of all the other commands.
func rootFor(arguments []string) *cobra.Command {
	if len(arguments) > 0 && (arguments[0] == "run" || arguments[0] == "cc") {
		return rootOf(newRunCommand(), newCCCommand())
	}
	return Root()
}

func rootOf(commands ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "jitonce",
		Short: "Compile each JIT kernel once for the whole cluster",
		Long: `jitonce runs an unchanged program so that its JIT compilers build each kernel once,
across processes, nodes and jobs, and never load a damaged or mismatched one.`,
		Example: `  jitonce run python job.py
  srun jitonce run python job.py
  eval "$(jitonce env)"`,
		Version:       version.Number(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	showSwitchesBare(root)
	root.AddCommand(commands...)
	return root
}

// Main runs the command that arguments name, and returns the exit status. Its own name may be that of a compiler.
func Main(name string, arguments []string) int {
	host.KeepOwnAccess()
	if status, handled := runInternal(arguments); handled {
		return status
	}
	arguments, err := argumentsFor(name, arguments)
	if err != nil {
		ui.Say(err.Error())
		return statusNotFound
	}
	root := rootFor(arguments)
	root.SetArgs(arguments)
	started := false // an error before a command starts is cobra's, about bad usage
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteC()
	var ending exit
	switch {
	case err == nil:
		return 0
	case errors.As(err, &ending):
	case started:
		ending = exit{statusFailure, err}
	default:
		ending = exit{statusUsage, explainUsageError(command, arguments, err)}
	}
	if ending.err != nil {
		ui.Say(ending.err.Error())
	}
	return ending.status
}
