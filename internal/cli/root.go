// Package cli has a file for each command: flags in, text or JSON out.
package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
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

// commands holds the constructor of every command. Each command's file adds to it in init.
var commands []func() *cobra.Command

// An exit ends the program with a status, after printing its error if it has one.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func badUsage(err error) error { return exit{statusUsage, err} }

// Root returns the whole tree of commands.
func Root() *cobra.Command { return rootOf(commands...) }

// rootFor leaves out the other commands where start-up counts: in every rank, and at every compile.
func rootFor(arguments []string) *cobra.Command {
	switch {
	case len(arguments) > 0 && arguments[0] == "run":
		launch.GetAhead()
		return rootOf(newRunCommand)
	case len(arguments) > 0 && arguments[0] == "cc":
		return rootOf(newCCCommand)
	}
	return Root()
}

func rootOf(commands ...func() *cobra.Command) *cobra.Command {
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
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}

// Main runs the command that arguments name, and returns the exit status.
func Main(arguments []string) int {
	if status, handled := runInternal(arguments); handled {
		return status
	}
	root := rootFor(arguments)
	root.SetArgs(arguments)
	started := false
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
		ending = exit{statusUsage, fmt.Errorf("%s; see `%s --help`", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath())}
	}
	if ending.err != nil {
		ui.Say(ending.err.Error())
	}
	return ending.status
}

func explainFlagError(command *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, "--"+flag.Name)
		}
	})
	hint := "The valid ones are " + strings.Join(names, ", ")
	if guess := config.Suggest("--"+unknown.GetSpecifiedName(), names); strings.HasSuffix(guess, "?") {
		return badUsage(fmt.Errorf("%w; %s %s", err, guess, hint))
	}
	return badUsage(fmt.Errorf("%w. %s", err, hint))
}
