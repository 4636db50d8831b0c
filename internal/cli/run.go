package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/ui"
)

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [--] COMMAND...",
		Short: "Run a program so that each of its kernels is compiled once",
		Long: `Run becomes the program, which keeps its pid, exit status, signals and descriptors.
Flags end at the command. The status is 125 for bad usage, 126 if the command
cannot be run and 127 if it is not found.`,
		Example: `  jitonce run python job.py
  srun jitonce run --store /scratch/$USER/jitonce python job.py
  jitonce run --numba marked -v python job.py`,
		RunE: run,
	}
	return takesProgram(command, "name a command to run, as in `jitonce run python job.py`")
}

// takesProgram makes a command's arguments a program to run, at which its own flags end. hint says that one is missing.
func takesProgram(command *cobra.Command, hint string) *cobra.Command {
	command.Flags().SetInterspersed(false)
	addSettingFlags(command)
	command.Args = func(_ *cobra.Command, program []string) error {
		if len(program) == 0 {
			return badUsage(errors.New(hint))
		}
		return nil
	}
	return command
}

func run(command *cobra.Command, program []string) error {
	values, plan, err := planRun(command, program)
	if err != nil {
		return err
	}
	environment := plan.Env.Pairs()
	if plan.RunDir != "" {
		// If no agent can be started, the first adapter that needs one warns. A program that needs none hears nothing.
		_ = client.AnnounceRun(values, plan.RunDir, plan.Env.Get(config.CommandVariable))
	}
	err = launch.Exec(program, environment)
	if errors.Is(err, fs.ErrNotExist) {
		return exit{statusNotFound, fmt.Errorf("cannot run %q: not found; check its name and PATH", program[0])}
	}
	return exit{statusCannotRun, fmt.Errorf("cannot run %q: %w", program[0], err)}
}

func planRun(command *cobra.Command, program []string) (config.Values, *launch.Plan, error) {
	values, err := loadSettings(command)
	if err != nil {
		return nil, nil, err
	}
	plan, err := launch.Prepare(values, program, runtimes.All(values.Settings()))
	if err != nil {
		return nil, nil, badUsage(err)
	}
	for _, warning := range plan.Warnings {
		ui.Say(warning)
	}
	return values, plan, nil
}
