package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jitonce/jitonce/internal/config"
)

// showSwitchesBare keeps pflag from writing [=true|false] after each switch in a command's help. It does that for
// a value that has the method IsBoolFlag, which a wrapper hides.
func showSwitchesBare(root *cobra.Command) {
	usual := root.UsageFunc()
	root.SetUsageFunc(func(command *cobra.Command) error {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() == "bool" {
				flag.Value = struct{ pflag.Value }{flag.Value}
			}
		})
		return usual(command)
	})
}

// explainUsageError says what to do about an error of cobra's. The arguments are those of the whole command line.
func explainUsageError(command *cobra.Command, arguments []string, err error) error {
	if !command.HasParent() && len(arguments) > 0 {
		word := arguments[0]
		if slices.Contains([]string{"clear", "clean", "purge"}, word) { // `clear` is a program too, but not what is meant
			return fmt.Errorf("unknown command %q; `jitonce rm --all` empties the store", word)
		}
		// `stat` is a program too, but more likely a slip for one of our commands.
		_, missing := exec.LookPath(word)
		isProgram := missing == nil || strings.ContainsAny(word, "./") || strings.HasPrefix(word, "python")
		if isProgram && !strings.HasPrefix(word, "-") && len(command.SuggestionsFor(word)) == 0 {
			return fmt.Errorf("unknown command %q; to run a program, put `run` before it, as in `jitonce run python job.py`", word)
		}
	}
	return fmt.Errorf("%s; see `%s --help`", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath())
}

func explainFlagError(command *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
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
