package cli

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

func newStatsCommand() *cobra.Command {
	var which jobFlags
	var since ageFlag
	command := &cobra.Command{
		Use:   "stats",
		Short: "Count hits, compiles, waits and bypasses, and the time saved",
		Long: `Stats counts what jobs did, by runtime and in all: every job on record, unless a flag
chooses. The entries and their size are always those of the whole store, as it is now.`,
		Example: `  jitonce stats --last
  jitonce stats --since 7d
  jitonce stats --job 81234 --json | jq -e '.compiles + .bypasses == 0'`,
		Args: cobra.NoArgs,
	}
	which.add(command)
	command.Flags().Var(&since, "since", "only what happened within this time, such as 7d")
	session := command.Flags().String("session", "", "internal: for jitonce.stats()")
	_ = command.Flags().MarkHidden("session")
	command.MarkFlagsMutuallyExclusive("job", "last", "since")
	return manage(command, func(m *manager, _ []string) (result, error) {
		job, err := which.resolve(m)
		if err != nil && !errors.Is(err, errNoJob) {
			return nil, err
		}
		found := &statsResult{
			Stats: m.inventoryIfAny().NewStats(), Job: job, Store: m.settings.Store, MaxSize: m.settings.MaxSize,
			heading: "all jobs on record",
		}
		switch {
		case err != nil:
			found.heading = "no job is on record"
			return found, nil
		case since.text != "":
			found.heading = "the last " + since.text
		}
		var commands journal.Commands
		err = m.journals.Each(journal.Scope{Job: job, Session: *session, Since: since.time}, func(event journal.Event) {
			found.Count(event)
			commands.Add(event)
		})
		if err != nil {
			return nil, err
		}
		if job != "" {
			found.Command = commands.Main()
			found.heading = journal.Title(job, found.Command)
		}
		return found, nil
	})
}

type statsResult struct {
	*inventory.Stats
	Job     string `json:"job,omitempty"`
	Command string `json:"command,omitempty"`
	Store   string `json:"store"`
	MaxSize int64  `json:"max_size"`
	heading string
}

func (r *statsResult) write(out io.Writer) error {
	var rows [][]string
	add := func(name string, u *inventory.Usage) {
		rows = append(rows, []string{
			name, strconv.Itoa(u.Hits), strconv.Itoa(u.Compiles), strconv.Itoa(u.Waits), strconv.Itoa(u.Bypasses),
			ui.Seconds(u.SecondsCompiling), ui.Seconds(u.SecondsSaved), strconv.Itoa(u.Entries), ui.Size(u.Bytes),
		})
	}
	for _, runtime := range slices.Sorted(maps.Keys(r.Runtimes)) {
		add(runtime, r.Runtimes[runtime])
	}
	add("total", &r.Usage)
	return errors.Join(
		say(out, "%s; the store %s holds %s of at most %s", r.heading, r.Store, ui.Size(r.Bytes), ui.Size(r.MaxSize)),
		ui.Table(out, []string{"RUNTIME", ">HITS", ">COMPILES", ">WAITS", ">BYPASSES", ">COMPILING", ">SAVED", ">ENTRIES", ">SIZE"}, rows),
		r.writeHelpers(out),
		r.writeHint(out),
	)
}

func (r *statsResult) writeHint(out io.Writer) error {
	if r.Job == "" || r.Bypasses == 0 {
		return nil
	}
	return say(out, "a bypass is a compile that the cache did not keep; `jitonce explain` says why")
}

func (r *statsResult) writeHelpers(out io.Writer) error {
	h := r.Helpers
	if h.Hits+h.Compiles+h.Entries == 0 {
		return nil
	}
	return say(out, "helpers, such as Numba's np.mean: %s, %s, %s saved; %s",
		ui.Count(h.Hits, "hit"), ui.Count(h.Compiles, "compile"), ui.Seconds(h.SecondsSaved), h.Total)
}
