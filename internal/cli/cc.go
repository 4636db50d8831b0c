package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes/cc"
)

func newCCCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cc [flags] COMPILER ARGS...",
		Short: "Run a C or C++ compiler so that equal compiles happen once",
		Long: `Cc stands in front of GCC or Clang, for a runtime that calls one. It caches objects,
libraries and programs, replays warnings and never stores a failure. A command that it
does not understand runs unchanged. It works with or without "jitonce run".`,
		Example: `  jitonce cc gcc -O2 -march=native -fPIC -shared k.c -o k.so
  CC="jitonce cc gcc" python job.py`,
		RunE: compile,
	}
	return takesProgram(command, "name a compiler, as in `jitonce cc gcc -c k.c`")
}

func compile(command *cobra.Command, argv []string) error {
	values, err := loadSettings(command)
	if err != nil {
		return err
	}
	if s := values.Settings(); s.Mode != config.Bypass && s.Mode != config.NoCache && !s.LeavesAlone(cc.Runtime) {
		if status, handled := cc.Run(argv, values); handled {
			return exit{status, nil}
		}
	}
	if err = launch.Exec(argv, os.Environ()); errors.Is(err, fs.ErrNotExist) {
		return exit{statusNotFound, fmt.Errorf("cannot run the compiler %q: not found; check its name and PATH", argv[0])}
	}
	return exit{statusCannotRun, fmt.Errorf("cannot run the compiler %q: %w", argv[0], err)}
}
