package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/diagnose/bisect"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/ui"
)

func newBisectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bisect [flags] [--] COMMAND...",
		Short: "Find out whether a stored entry makes a command fail",
		Long: `Bisect runs a failing command several times, with and without stored entries. It says that the
cache is not the cause, or that the failure is intermittent, or it names the guilty kernel and
sets its entry aside. The runs store nothing, read no stdin, and write their output to stderr.`,
		Example: `  jitonce bisect -- python job.py
  jitonce bisect -- timeout 60 srun python hangs.py`,
		RunE: runBisect,
	}
	return takesProgram(command, "name the command that fails, as in `jitonce bisect -- python job.py`")
}

func runBisect(command *cobra.Command, program []string) error {
	values, _, err := planRun(command, program)
	if err != nil {
		return err
	}
	settings := values.Settings()
	if mode := settings.Mode; mode == config.NoCache || mode == config.Bypass || mode == config.Recache {
		return badUsage(fmt.Errorf("mode %s loads no stored entry, so there is nothing to bisect; use --mode normal", mode))
	}
	if _, err := exec.LookPath(program[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		return exit{statusNotFound, fmt.Errorf("cannot run %q: %w; check its name and PATH", program[0], errors.Unwrap(err))}
	}
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	trial, err := newTrial(ctx, values, program)
	if err != nil {
		return err
	}
	defer trial.close()
	outcome, guilty, err := bisect.Search(trial)
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	switch outcome {
	case bisect.NotReproduced:
		fmt.Fprintf(out, "the command did not fail in %s: its failure is intermittent, or a bad entry has already been set aside\n", ui.Count(trial.runs, "run"))
	case bisect.NotTheCache:
		fmt.Fprintln(out, "the cache is not the cause: the command also fails when it loads no stored entry")
	case bisect.Intermittent:
		fmt.Fprintln(out, "the failure is intermittent: the same entries gave different results, so none is to blame")
	case bisect.Guilty:
		fmt.Fprintln(out, "the cache is the cause: the command passes without what follows")
		return revokeGuilty(out, settings, guilty)
	}
	return nil
}

func revokeGuilty(out io.Writer, settings config.Settings, guilty []bisect.Served) error {
	kernels := cache.New(host.FindScratch(settings.Local).Path, cache.DefaultTiming())
	defer kernels.FlushJournals(5 * time.Second)
	for _, served := range guilty {
		ref, err := entry.ParseRef(served.Entry)
		if err != nil {
			return err
		}
		settings.Store = served.Store
		program := cache.Program{PID: os.Getpid(), Settings: settings, Labels: host.CurrentLabels("bisect")}
		key := entry.Key{Runtime: served.Runtime, Name: served.Name}
		scope := "for every node"
		if !kernels.Connect(program, stderrNotifier{}).Revoke(ref, key, "`jitonce bisect` found that it makes a command fail") {
			scope = "on this node only, since the store cannot be written"
		}
		fmt.Fprintln(out, ui.Text(fmt.Sprintf("  %s kernel %s (key %.12s) is set aside %s; the next run compiles it afresh",
			served.Runtime, served.Name, served.Entry, scope)))
	}
	return nil
}

type stderrNotifier struct{}

func (stderrNotifier) Say(text string)     { ui.Say(text) }
func (stderrNotifier) Warn(_, text string) { ui.Say(text) }
