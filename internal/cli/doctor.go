package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/ui"
)

// A checkup is what one form of `doctor` found. Its exported fields are its JSON.
type checkup interface {
	write(out io.Writer)
	healthy() bool
}

func newDoctorCommand() *cobra.Command {
	var asJSON, fix bool
	var pid int
	command := &cobra.Command{
		Use:   "doctor [flags] [DIR...]",
		Short: "Check the set-up, explain a hang, or scan the runtimes' own caches",
		Long: `With no argument, doctor checks the store, the scratch directory and the
settings. It then tries the runtimes that it finds, on a temporary store.
With --pid, it looks for a deadlock in a process and its descendants.
With directories, it scans the caches that runtimes keep without jitonce, and
loads nothing from them.
The status is 1 if it finds a problem.`,
		Example: `  srun -n1 jitonce doctor
  jitonce doctor --pid 5120
  jitonce doctor --fix ~/.cache "$CONDA_PREFIX"`,
		RunE: func(command *cobra.Command, dirs []string) error {
			var found checkup
			var err error
			switch hasPID := command.Flags().Changed("pid"); {
			case hasPID && len(dirs) > 0:
				err = badUsage(errors.New("give --pid or directories, not both"))
			case fix && len(dirs) == 0:
				err = badUsage(errors.New("--fix needs the directories to repair, as in `jitonce doctor --fix ~/.cache`"))
			case hasPID:
				found, err = checkProcess(command, pid)
			case len(dirs) > 0:
				found, err = checkCaches(dirs, fix)
			default:
				found, err = checkSetup(command)
			}
			if err != nil {
				return err
			}
			if asJSON {
				err = ui.JSON(command.OutOrStdout(), found)
			} else {
				found.write(command.OutOrStdout())
			}
			if err == nil && !found.healthy() {
				return exit{status: statusFailure}
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&fix, "fix", false, "remove the bad entries that the scan finds")
	command.Flags().IntVar(&pid, "pid", 0, "the `process` to examine")
	addSettingFlags(command, "store", "read_stores", "group_store", "trust_store", "local", "mode", "runtimes", "hang_after")
	return command
}
