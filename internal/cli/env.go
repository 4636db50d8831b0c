package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/ui"
)

func newEnvCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "env",
		Short: "Print the environment that `run` gives a program",
		Long: `Env prints commands for a POSIX shell. Every program that the shell then starts is
covered, on this node or another. With --mode bypass, they undo an earlier env.`,
		Example: `  eval "$(jitonce env)"
  eval "$(jitonce env --numba marked)"`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, plan, err := planRun(command, nil)
			if err != nil {
				return err
			}
			if asJSON {
				return ui.JSON(command.OutOrStdout(), plan.Env.Changes())
			}
			_, err = fmt.Fprint(command.OutOrStdout(), shellCommands(plan.Env.Changes()))
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print an object of variables; null means unset")
	addSettingFlags(command)
	return command
}

func shellCommands(changes map[string]*string) string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if value := changes[name]; value == nil {
			fmt.Fprintf(&script, "unset %s;\n", name)
		} else {
			fmt.Fprintf(&script, "export %s='%s';\n", name, strings.ReplaceAll(*value, "'", `'\''`))
		}
	}
	return script.String()
}
