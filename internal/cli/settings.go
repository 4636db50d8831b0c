package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/ui"
)

const settingAnnotation = "setting"

// addSettingFlags gives a command the flags of the named settings, or of all of them.
func addSettingFlags(command *cobra.Command, names ...string) {
	flags := command.Flags()
	for _, option := range config.Options() {
		switch {
		case option.Flag == "" || (len(names) > 0 && !slices.Contains(names, option.Name)):
			continue
		case option.Name == "log":
			flags.BoolP(option.Flag, "v", false, option.Help)
		case option.Switch:
			flags.Bool(option.Flag, false, option.Help)
		case option.Separator != "":
			flags.StringArray(option.Flag, nil, option.Help)
		default:
			flags.String(option.Flag, option.Default, option.Help)
		}
		_ = flags.SetAnnotation(option.Flag, settingAnnotation, []string{option.Name})
	}
}

// loadSettings resolves the settings, with the command's flags on top, and prints what it ignored.
func loadSettings(command *cobra.Command) (config.Values, error) {
	values, warnings, err := resolveSettings(command)
	for _, warning := range warnings {
		ui.Say(warning)
	}
	if err != nil {
		return nil, badUsage(err)
	}
	return values, nil
}

func resolveSettings(command *cobra.Command) (config.Values, []string, error) {
	values, warnings, err := config.Load()
	for _, option := range config.Options() {
		flag := command.Flags().Lookup(option.Flag)
		if err != nil || flag == nil || !flag.Changed || flag.Annotations[settingAnnotation] == nil {
			continue
		}
		text := flag.Value.String()
		if list, isList := flag.Value.(interface{ GetSlice() []string }); isList {
			text = strings.Join(list.GetSlice(), option.Separator)
		}
		err = values.Set(option, text, "--"+option.Flag, "")
	}
	return values, warnings, err
}
