package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/ui"
)

func newConfigCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "config [flags] [SETTING]",
		Short: "Show each setting, and where it came from",
		Long: `Flags win over JITONCE_ variables, and those over files: the project's jitonce.toml, then
~/.config/jitonce/config.toml, then /etc/jitonce/config.toml. With SETTING, config prints
only that value.`,
		Example: `  jitonce config
  du -sh "$(jitonce config store)"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			values, err := loadSettings(command)
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			if len(arguments) == 0 {
				if asJSON {
					return ui.JSON(out, values)
				}
				return ui.Table(out, []string{"SETTING", "VALUE", "FROM"}, settingRows(values))
			}
			option, err := config.Find(arguments[0])
			if err != nil {
				return badUsage(err)
			}
			if asJSON {
				return ui.JSON(out, values[option.Name])
			}
			_, err = fmt.Fprintln(out, values[option.Name].Text)
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	addSettingFlags(command)
	return command
}

func settingRows(values config.Values) (rows [][]string) {
	for _, option := range config.Options() {
		rows = append(rows, []string{option.Name, values[option.Name].Text, values[option.Name].Source})
	}
	return rows
}
