package cli

import (
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/ui"
)

func newGCCommand() *cobra.Command {
	var maxAge ageFlag
	var dryRun bool
	command := &cobra.Command{
		Use:   "gc",
		Short: "Shrink the store, least recently used entries first",
		Long: `Gc also clears old journals, dead leases, temporary files and entries that were set aside.
It is safe while jobs run, and removes nothing that jitonce did not write. Jobs keep the store
under JITONCE_MAX_SIZE by themselves.`,
		Example: `  jitonce gc --max-size 1G
  jitonce gc --max-age 30d --dry-run`,
		Args: cobra.NoArgs,
	}
	command.Flags().Var(&maxAge, "max-age", "also remove entries last used longer ago than this, such as 30d")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say how much would go")
	return manage(command, func(m *manager, _ []string) (result, error) {
		all, err := m.inventory()
		if err != nil {
			return nil, err
		}
		policy := gc.PolicyOf(m.settings)
		policy.UsedAfter, policy.DryRun = maxAge.time, dryRun
		done, err := gc.Collect(all, m.journals, policy)
		if err != nil {
			return nil, err
		}
		m.warnOfNewer(done.Newer)
		return gcResult{done}, nil
	}, "max_size")
}

type gcResult struct{ gc.Result }

func (r gcResult) write(out io.Writer) error {
	removed, kept := "removed", "kept"
	if r.DryRun {
		removed, kept = "would remove", "would keep"
	}
	return ui.Table(out, []string{"", ">ENTRIES", ">SIZE", ">JOURNALS", ">LEFTOVERS"}, [][]string{
		{removed, strconv.Itoa(r.Removed.Entries), ui.Size(r.Removed.Bytes), strconv.Itoa(r.Journals), strconv.Itoa(r.Leftovers)},
		{kept, strconv.Itoa(r.Kept.Entries), ui.Size(r.Kept.Bytes)},
	})
}
