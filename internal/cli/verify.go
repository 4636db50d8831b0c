package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

func newVerifyCommand() *cobra.Command {
	var fix bool
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check every entry against its checksum",
		Long: `Verify reads the whole store. The status is 1 if a problem remains. Jobs never load a damaged
entry in any case: they compile the kernel and replace it.`,
		Example: `  jitonce verify
  jitonce verify --fix`,
		Args: cobra.NoArgs,
	}
	command.Flags().BoolVar(&fix, "fix", false, "remove the damaged entries")
	return manage(command, func(m *manager, _ []string) (result, error) {
		all, err := m.inventory()
		if err != nil {
			return nil, err
		}
		verified, err := all.Verify(fix)
		m.warnOfNewer(verified.Newer)
		found := verifyResult{verified}
		switch left := len(found.Problems) - found.removed(); {
		case err != nil || left == 0:
		case fix:
			err = fmt.Errorf("%s could not be read; check the store's filesystem and permissions", ui.Count(left, "entry"))
		default:
			err = errors.New("`jitonce verify --fix` removes what is damaged")
		}
		return found, err
	})
}

type verifyResult struct{ inventory.Verified }

func (r verifyResult) removed() (count int) {
	for _, problem := range r.Problems {
		if problem.Removed {
			count++
		}
	}
	return count
}

func (r verifyResult) write(out io.Writer) error {
	if len(r.Problems) == 0 {
		return say(out, "checked %s: no problems", r.Total)
	}
	var rows [][]string
	for _, p := range r.Problems {
		rows = append(rows, []string{p.Entry[:12], p.Runtime, kernelTitle(p.Name, ""), p.Problem})
	}
	return errors.Join(
		ui.Table(out, []string{"KEY", "RUNTIME", "KERNEL", "PROBLEM"}, rows),
		say(out, "checked %s: %s, %d removed", r.Total, ui.Count(len(r.Problems), "problem"), r.removed()),
	)
}
