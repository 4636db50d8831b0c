package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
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
		Long: `Ls lists the entries that the flags select, or all. Helpers, such as Numba's own np.mean, are many
and small, so they share one line and --json leaves them out, unless --runtime numba-helper or --key asks for them.`,
		Example: `  jitonce ls
  jitonce ls --runtime numba --name 'solver.*'
  jitonce ls --older-than 30d --json`,
		Args: cobra.NoArgs,
	}
	filter.add(command)
	return manage(command, func(m *manager, _ []string) (result, error) {
		found := &listing{spellsOutHelpers: filter.Key != "" || journal.IsHelper(strings.ToLower(filter.Runtime))}
		if _, err := filter.choose(m, found.add); err != nil {
			return nil, err
		}
		slices.SortFunc(found.entries, compareListed)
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

type listing struct {
	entries          []*listed
	spellsOutHelpers bool
	helpers          inventory.Total // those that are not among the entries
}

func (l *listing) add(item inventory.Item, found inventory.Description) {
	if journal.IsHelper(found.Runtime) && !l.spellsOutHelpers {
		l.helpers.Add(item.Size)
		return
	}
	l.entries = append(l.entries, &listed{
		found.Runtime, found.Name, journal.Signature(found.Parts), found.Parts[entry.PartFlavour], item.Key.String(),
		item.Size, found.Cost.Seconds(), found.Created.UTC(), item.Used.UTC(),
	})
}

func compareListed(a, b *listed) int {
	byKernel := cmp.Or(cmp.Compare(a.Runtime, b.Runtime), cmp.Compare(a.Name, b.Name))
	return cmp.Or(byKernel, a.Created.Compare(b.Created), cmp.Compare(a.Key, b.Key))
}

func (l *listing) write(out io.Writer) error {
	var total inventory.Total
	rows := make([][]string, len(l.entries))
	for i, e := range l.entries {
		total.Add(e.Bytes)
		rows[i] = []string{e.Runtime, kernelTitle(e.Name, e.Signature), ui.Size(e.Bytes), ui.Seconds(e.Seconds), ui.Ago(e.Used), e.Flavour, e.Key[:12]}
	}
	var err error
	if len(rows) > 0 {
		err = errors.Join(ui.Table(out, []string{"RUNTIME", "KERNEL", ">SIZE", ">COMPILE", "USED", "FLAVOUR", "KEY"}, rows), say(out, "%s", total))
	} else if l.helpers.Entries == 0 {
		return say(out, "no entries")
	}
	if l.helpers.Entries > 0 {
		err = errors.Join(err, say(out, "helpers: %s, which --runtime numba-helper lists", l.helpers))
	}
	return err
}

// kernelTitle never cuts a name of ordinary length, so that it can be pasted into --name.
func kernelTitle(name, signature string) string {
	return ui.Shorten(name, 100) + ui.Shorten(signature, 40)
}

// writeJSON gives each entry a line, so that the text is never all in memory.
func (l *listing) writeJSON(out io.Writer) error {
	lines := bufio.NewWriter(out)
	_ = lines.WriteByte('[') // Flush reports what goes wrong
	for i, e := range l.entries {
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
