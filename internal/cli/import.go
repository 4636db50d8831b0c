package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/manage/archive"
	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/ui"
)

func newImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import [flags] FILE",
		Short: "Add the entries of an archive to the store",
		Long: `Import checks the whole archive before it adds anything. A FILE of - is stdin.
Entries are code that your programs will run, so import only what you trust.`,
		Example: `  jitonce import warm.tar.zst
  jitonce import --store /opt/jitonce warm.tar.zst`,
		Args: oneFile("name the archive to read, as in `jitonce import warm.tar.zst`"),
	}
	return manage(command, func(m *manager, arguments []string) (result, error) {
		done, err := m.importFile(arguments[0])
		if err != nil {
			return nil, fmt.Errorf("cannot import %s: %w%s", arguments[0], err, m.afterRefusal(err))
		}
		return done, nil
	}, "max_size")
}

func (m *manager) importFile(path string) (done importResult, err error) {
	file := os.Stdin
	if path != standardStream {
		if file, err = os.Open(path); err != nil {
			return done, errors.Unwrap(err)
		}
		defer file.Close()
	}
	has, err := m.inventory()
	if err != nil {
		return done, err
	}
	if done.Imported, err = archive.Import(file, has, m.settings.MaxSize, m.spoolDir()); err != nil {
		return done, err
	}
	if has.Total().Bytes+done.Bytes <= m.settings.MaxSize {
		return done, nil
	}
	if has, err = m.inventory(); err == nil {
		var collected gc.Result
		collected, err = gc.Collect(has, m.journals, gc.PolicyOf(m.settings))
		done.Evicted = collected.Removed.Entries
	}
	return done, err
}

func (m *manager) afterRefusal(err error) string {
	switch {
	case errors.Is(err, archive.ErrTooLarge):
		return fmt.Sprintf(" for a store of at most %s; raise JITONCE_MAX_SIZE, or export fewer entries", ui.Size(m.settings.MaxSize))
	case errors.Is(err, archive.ErrBroken):
		return "; copy or export it again"
	case errors.Is(err, archive.ErrNewer):
		return "; upgrade jitonce"
	}
	return ""
}

type importResult struct {
	archive.Imported
	Evicted int `json:"evicted"`
}

func (r importResult) write(out io.Writer) error {
	text := fmt.Sprint("imported ", r.Total)
	if r.Present > 0 {
		text += fmt.Sprintf("; the store had %d already", r.Present)
	}
	if r.SetAside > 0 {
		text += fmt.Sprintf("; left out %d that it has set aside", r.SetAside)
	}
	if r.Evicted > 0 {
		text += fmt.Sprintf("; evicted %d to stay under its size", r.Evicted)
	}
	return say(out, "%s", text)
}
