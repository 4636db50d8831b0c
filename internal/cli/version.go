package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(command.OutOrStdout(), "jitonce version", version.Number())
			return err
		},
	}
}
