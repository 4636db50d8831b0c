package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/ui"
)

// A manager is what the commands that look at or change a store work with.
type manager struct {
	values   config.Values
	settings config.Settings
	store    *store.Store
	marks    store.Marks
	unusable error                // why the store cannot be used; one that does not exist yet is just empty
	taken    *inventory.Inventory // nil until it is needed
	scratch  string
	journals *journal.History
	progress *ui.Progress
}

// A result is what such a command found or did. Its exported fields are its JSON.
type result interface {
	write(out io.Writer) error
}

// manage makes a command open the store, do its work and print the result. Work may return both a result and an error.
func manage(command *cobra.Command, work func(m *manager, arguments []string) (result, error), settings ...string) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print JSON")
	addSettingFlags(command, append(settings, "store", "group_store", "trust_store", "local")...)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		if err := refuseEmptyFlags(command); err != nil {
			return err
		}
		values, err := loadSettings(command)
		if err != nil {
			return err
		}
		m := newManager(values.Settings(), ui.NewProgress(command.ErrOrStderr()))
		m.values = values
		found, err := work(m, arguments)
		if m.progress.Clear(); m.taken != nil && m.taken.Err != nil {
			return m.taken.Err
		}
		if found == nil {
			return err
		}
		return errors.Join(err, writeResult(command.OutOrStdout(), found, *asJSON))
	}
	return command
}

// refuseEmptyFlags keeps a script's unset variable from widening a command to all entries, or to the default store.
func refuseEmptyFlags(command *cobra.Command) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = badUsage(fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name))
		}
	})
	return err
}

func writeResult(out io.Writer, found result, asJSON bool) error {
	if !asJSON {
		return found.write(out)
	}
	if long, isLong := found.(interface{ writeJSON(io.Writer) error }); isLong {
		return long.writeJSON(out)
	}
	return ui.JSON(out, found)
}

func newManager(settings config.Settings, progress *ui.Progress) *manager {
	m := &manager{settings: settings, store: cache.OpenStore(settings), progress: progress}
	m.scratch = host.FindScratch(settings.Local).Path
	var err error
	if settings.Store == "" {
		m.unusable = errors.New("there is no home directory for a store; set JITONCE_STORE")
	} else if m.marks, err = m.store.Marks(false); err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.unusable = fmt.Errorf("cannot use the store %s (%w); check JITONCE_STORE, or run `jitonce doctor`", settings.Store, err)
	} else if newer := m.store.NewerFormats(); len(newer) > 0 {
		ui.Say(fmt.Sprintf("%s also holds entries in the newer format %s, which this version leaves untouched; upgrade jitonce to manage them",
			settings.Store, strings.Join(newer, " and ")))
	}
	if m.journals, err = journal.Open(m.scratch, m.store); err != nil && m.unusable == nil {
		ui.Say(fmt.Sprintf("some jobs may be left out, since their journals cannot be listed: %v", err))
	}
	m.journals.Progress = progress
	return m
}

func (m *manager) warn(text string) {
	m.progress.Clear()
	ui.Say(text)
}

func (m *manager) warnOfNewer(entries int) {
	if entries > 0 {
		m.warn(fmt.Sprintf("a newer jitonce wrote %s, which this version leaves untouched; upgrade it to manage them", ui.Count(entries, "entry")))
	}
}

func (m *manager) inventory() (*inventory.Inventory, error) {
	if m.unusable != nil {
		return nil, m.unusable
	}
	var err error
	m.taken, err = inventory.Take(m.store, m.progress)
	return m.taken, err
}

// inventoryIfAny warns of an unusable store and treats it as empty, since the node's journals can still be reported.
func (m *manager) inventoryIfAny() *inventory.Inventory {
	found, err := m.inventory()
	if err != nil {
		m.warn(err.Error())
		return &inventory.Inventory{}
	}
	return found
}

// jobFlags choose one job.
type jobFlags struct {
	job  string
	last bool
}

func (f *jobFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.job, "job", "", "the job with this `id`, as its scheduler or the command jobs gives it")
	command.Flags().BoolVar(&f.last, "last", false, "your most recent job")
	command.MarkFlagsMutuallyExclusive("job", "last")
}

var errNoJob = errors.New("no job is on record; start one with `jitonce run`, and check that JITONCE_STORE is the same")

// resolve returns the job's id, which is empty if the flags choose none.
func (f jobFlags) resolve(m *manager) (string, error) {
	if f.last {
		job, err := m.journals.LastJob()
		if err == nil && job == "" {
			err = errNoJob
		}
		return job, err
	}
	if f.job == "" {
		return "", nil
	}
	known, err := m.journals.Knows(f.job)
	if err == nil && !known {
		err = fmt.Errorf("job %q is not on record for the store %s; `jitonce jobs` lists those that are", f.job, m.settings.Store)
	}
	return f.job, err
}

// orLast resolves the flags of a command that is always about one job.
func (f jobFlags) orLast(m *manager) (string, error) {
	f.last = f.job == ""
	return f.resolve(m)
}

// An ageFlag is a time such as 30d, kept as the moment that long ago. It is zero unless it was given.
type ageFlag struct {
	text string
	time time.Time
}

func (f *ageFlag) Set(text string) error {
	age, err := config.ParseDuration(text)
	f.text, f.time = text, time.Now().Add(-age)
	return err
}

func (f *ageFlag) String() string { return f.text }
func (f *ageFlag) Type() string   { return "time" }

// say writes one line of a result.
func say(out io.Writer, format string, values ...any) error {
	_, err := fmt.Fprintln(out, ui.Text(fmt.Sprintf(format, values...)))
	return err
}
