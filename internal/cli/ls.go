package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

func newLsCommand() *cobra.Command {
	var filter filterFlags
	command := &cobra.Command{
		Use:   "ls",
		Short: "List the entries in the store",
		Example: `  jitonce ls
  jitonce ls --runtime numba --name 'solver.*'
  jitonce ls --older-than 30d --json`,
		Args: cobra.NoArgs,
	}
	filter.add(command)
	return manage(command, func(m *manager, _ []string) (result, error) {
		var found listing
		if _, err := filter.choose(m, found.add); err != nil {
			return nil, err
		}
		slices.SortFunc(found, compareListed)
		return found, nil
	})
}

type listed struct {
	Runtime   string    `json:"runtime"`
	Name      string    `json:"name"`
	Signature string    `json:"signature,omitempty"`
	Flavour   string    `json:"flavour"`
	Key       string    `json:"key"`
	Bytes     int64     `json:"bytes"`
	Seconds   float64   `json:"seconds"` // that its compile took
	Created   time.Time `json:"created"`
	Used      time.Time `json:"used"`
}

type listing []*listed

func (l *listing) add(item inventory.Item, found inventory.Description) {
	*l = append(*l, &listed{
		found.Runtime, found.Name, journal.Signature(found.Parts), found.Parts[entry.PartFlavour], item.Key.String(),
		item.Size, found.Cost.Seconds(), found.Created.UTC(), item.Used.UTC(),
	})
}

func compareListed(a, b *listed) int {
	byKernel := cmp.Or(cmp.Compare(a.Runtime, b.Runtime), cmp.Compare(a.Name, b.Name))
	return cmp.Or(byKernel, a.Created.Compare(b.Created), cmp.Compare(a.Key, b.Key))
}

func (l listing) write(out io.Writer) error {
	var total inventory.Total
	rows := make([][]string, len(l))
	for i, e := range l {
		total.Add(e.Bytes)
		rows[i] = []string{e.Runtime, kernelTitle(e.Name, e.Signature), ui.Size(e.Bytes), ui.Seconds(e.Seconds), ui.Ago(e.Used), e.Flavour, e.Key[:12]}
	}
	if len(l) == 0 {
		return say(out, "no entries")
	}
	return errors.Join(ui.Table(out, []string{"RUNTIME", "KERNEL", ">SIZE", ">COMPILE", "USED", "FLAVOUR", "KEY"}, rows), say(out, "%s", total))
}

// kernelTitle never cuts a name of ordinary length, so that it can be pasted into --name.
func kernelTitle(name, signature string) string {
	return ui.Shorten(name, 100) + ui.Shorten(signature, 40)
}

// writeJSON gives each entry a line, so that the text is never all in memory.
func (l listing) writeJSON(out io.Writer) error {
	lines := bufio.NewWriter(out)
	_ = lines.WriteByte('[') // Flush reports what goes wrong
	for i, e := range l {
		if i > 0 {
			_ = lines.WriteByte(',')
		}
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		_, _ = lines.WriteString("\n  " + string(text))
	}
	_, _ = lines.WriteString("\n]\n")
	return lines.Flush()
}
