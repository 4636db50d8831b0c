package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/manage/explain"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

func newExplainCommand() *cobra.Command {
	var which jobFlags
	command := &cobra.Command{
		Use:   "explain [flags] [KERNEL]",
		Short: "Say why the last job compiled each kernel",
		Long: `Explain names what changed since the nearest stored entry, or why a kernel cannot be cached.
KERNEL is a name or a part of one between dots, and may hold * for any text.`,
		Example: `  jitonce explain
  jitonce explain solver.step
  jitonce explain --job 81234 --json`,
		Args: cobra.MaximumNArgs(1),
	}
	which.add(command)
	return manage(command, func(m *manager, arguments []string) (result, error) {
		job, err := which.orLast(m)
		if err != nil {
			return nil, err
		}
		pattern := append(arguments, "")[0]
		answer, err := explain.Job(job, pattern, m.journals, m.everyStore())
		if err != nil {
			return nil, err
		}
		if pattern != "" && answer.Hits+len(answer.Misses) == 0 {
			return nil, fmt.Errorf("job %s used no kernel called %q; `jitonce ls --job %[1]s` lists those that it did", job, pattern)
		}
		return explainResult{answer}, nil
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

type explainResult struct{ *explain.Answer }

func (r explainResult) write(out io.Writer) error {
	const mostReasons = 6
	var rows [][]string
	compiles := 0
	for _, miss := range r.Misses {
		compiles += miss.Compiles
		row := []string{miss.Runtime, kernelTitle(miss.Name, miss.Signature), fmt.Sprint(miss.Compiles), ui.Seconds(miss.Seconds)}
		for i, why := range miss.Why {
			if i == mostReasons {
				rows = append(rows, append(row, fmt.Sprintf("and %d more, which --json lists", len(miss.Why)-i)))
				break
			}
			rows, row = append(rows, append(row, why)), make([]string, len(row))
		}
	}
	err := say(out, "job %s had %s and %s", r.Job, ui.Count(compiles, "compile"), ui.Count(r.Hits, "hit"))
	if len(rows) == 0 {
		return err
	}
	return errors.Join(err, ui.Table(out, []string{"RUNTIME", "KERNEL", ">TIMES", ">TOOK", "WHY"}, rows))
}
