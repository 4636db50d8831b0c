package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/explain"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

func newExplainCommand() *cobra.Command {
	var which jobFlags
	command := &cobra.Command{
		Use:   "explain [flags] [KERNEL]",
		Short: "Say where the last job's compile time went, and what to do about it",
		Long: `Explain lists the causes of a job's compiles, the costliest first, each with its remedy.
Then it says for each kernel what changed since the nearest entry, or why it cannot be stored.
KERNEL is a name or a part of one between dots, and may hold * for any text.`,
		Example: `  jitonce explain
  jitonce explain solver.step
  jitonce explain --job 81234 --json`,
		Args: cobra.MaximumNArgs(1),
	}
	which.add(command)
	session := command.Flags().String("session", "", "internal: for jitonce.explain()")
	withText := command.Flags().Bool("with-text", false, "internal: for jitonce.explain()")
	_, _ = command.Flags().MarkHidden("session"), command.Flags().MarkHidden("with-text")
	return manage(command, func(m *manager, arguments []string) (result, error) {
		scope := journal.Scope{Session: *session}
		var err error
		if *session == "" {
			if scope.Job, err = which.orLast(m); err != nil {
				return nil, err
			}
		}
		pattern := append(arguments, "")[0]
		answer, err := explain.Job(scope, pattern, m.journals, m.everyStore())
		if err != nil {
			return nil, err
		}
		if pattern != "" && answer.Hits+len(answer.Misses) == 0 {
			return nil, fmt.Errorf("job %s used no kernel called %q; `jitonce ls --job %[1]s` lists those that it did", answer.Job, pattern)
		}
		found := explainResult{Answer: answer, isAll: pattern == ""}
		if *withText {
			found.Shown = answer.Text(ui.Width(nil), found.isAll)
		}
		return found, nil
	}, "read_stores")
}

func (m *manager) everyStore() []*inventory.Inventory {
	stores := []*inventory.Inventory{m.inventoryIfAny()}
	for _, root := range m.settings.ReadStores {
		if found, err := inventory.Take(cache.OpenReadStore(root, m.settings), m.progress); err == nil {
			stores = append(stores, found)
		}
	}
	return stores
}

type explainResult struct {
	*explain.Answer
	Shown string `json:"text,omitempty"` // only for jitonce.explain(), which takes it out
	isAll bool   // whether the user named no kernel
}

func (r explainResult) write(out io.Writer) error {
	_, err := io.WriteString(out, r.Text(ui.Width(out), r.isAll && ui.IsTerminal(out)))
	return err
}
