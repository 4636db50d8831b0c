package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes/cc"
)

func newCCCommand() *cobra.Command {
	var bases []string
	command := &cobra.Command{
		Use:   "cc [flags] COMPILER ARGS...",
		Short: "Run a C or C++ compiler so that equal compiles happen once",
		Long: `Cc stands in front of GCC or Clang, for a runtime that calls one. It caches objects,
libraries and programs, replays warnings and never stores a failure. A command that it
does not understand runs unchanged. It works with or without "jitonce run".

Where a compiler must be one word, make a link to jitonce that is named gcc, g++, cc
or clang. It stands in front of the next compiler of that name on PATH.`,
		Example: `  jitonce cc gcc -O2 -march=native -fPIC -shared k.c -o k.so
  ln -s "$(command -v jitonce)" ~/wrapped/gcc; CC=~/wrapped/gcc python job.py`,
		RunE: func(command *cobra.Command, argv []string) error { return compile(command, argv, bases) },
	}
	command.Flags().StringArrayVar(&bases, "base-dir", nil,
		"a build `directory` whose own path does not matter, even in __FILE__; may be repeated")
	return takesProgram(command, "name a compiler, as in `jitonce cc gcc -c k.c`")
}

// argumentsFor returns the arguments of `jitonce cc` that a link such as gcc stands for. Those of any other name stay.
func argumentsFor(name string, arguments []string) ([]string, error) {
	if !cc.IsCompilerName(filepath.Base(name)) {
		return arguments, nil
	}
	compiler, err := behindLink(name)
	return append([]string{"cc", "--", compiler}, arguments...), err
}

func behindLink(link string) (string, error) {
	if compiler := cc.BehindLink(link); compiler != "" {
		return compiler, nil
	}
	return "", exit{statusNotFound, fmt.Errorf("%s is a link to jitonce, and PATH has no real %s for it to run; add the compiler's directory to PATH",
		link, filepath.Base(link))}
}

func compile(command *cobra.Command, argv, bases []string) error {
	values, err := loadSettings(command)
	if err == nil && cc.IsLink(argv[0]) {
		argv[0], err = behindLink(argv[0])
	}
	if err != nil {
		return err
	}
	for i, base := range bases {
		bases[i], _ = filepath.Abs(base)
	}
	if s := values.Settings(); s.Mode != config.Bypass && !s.LeavesAlone(cc.Runtime) {
		if status, handled := cc.Run(argv, bases, values); handled {
			return exit{status, nil}
		}
	}
	if err = launch.Exec(argv, os.Environ()); errors.Is(err, fs.ErrNotExist) {
		return exit{statusNotFound, fmt.Errorf("cannot run the compiler %q: not found; check its name and PATH", argv[0])}
	}
	return exit{statusCannotRun, fmt.Errorf("cannot run the compiler %q: %w", argv[0], err)}
}
