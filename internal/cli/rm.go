package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/manage/inventory"
)

func newRmCommand() *cobra.Command {
	var filter filterFlags
	var all, dryRun bool
	command := &cobra.Command{
		Use:   "rm",
		Short: "Remove entries from the store",
		Long: `Rm removes the entries that ls lists with the same flags. Every node drops its copies of them
when its next job starts.`,
		Example: `  jitonce rm --name solver.step
  jitonce rm --runtime pocl --older-than 30d
  jitonce rm --all`,
		Args: cobra.NoArgs,
	}
	filter.add(command)
	command.Flags().BoolVar(&all, "all", false, "remove every entry, if no filter chooses")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say how much would go")
	return manage(command, func(m *manager, _ []string) (result, error) {
		if !all && !filter.given() {
			return nil, badUsage(errors.New("choose entries with a filter such as --name or --runtime, or give --all"))
		}
		chosen, err := filter.choose(m, nil)
		if err != nil {
			return nil, err
		}
		if !dryRun {
			if err := errors.Join(m.purge(chosen), m.store.RemoveHints()); err != nil {
				return nil, err
			}
		}
		return rmResult{chosen.Total(), dryRun}, nil
	})
}

// purge tells the nodes even if nothing is chosen, since they may have copies of entries that were evicted earlier.
func (m *manager) purge(chosen *inventory.Inventory) error {
	if m.marks.Epoch == "" { // no job has used this store
		return chosen.Remove()
	}
	return gc.Purge(chosen, gc.PolicyOf(m.settings))
}

type rmResult struct {
	Removed inventory.Total `json:"removed"`
	DryRun  bool            `json:"dry_run"`
}

func (r rmResult) write(out io.Writer) error {
	if r.DryRun {
		return say(out, "would remove %s", r.Removed)
	}
	return say(out, "removed %s", r.Removed)
}
