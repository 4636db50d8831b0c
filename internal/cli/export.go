package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/manage/archive"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/ui"
	"github.com/jitonce/jitonce/internal/warm"
)

func newExportCommand() *cobra.Command {
	var filter filterFlags
	command := &cobra.Command{
		Use:   "export [flags] FILE.tar.zst",
		Short: "Write entries to an archive, for another store or a container",
		Long: `Export writes the entries that ls lists with the same flags, and their recipes for warm.
A FILE of - is stdout.`,
		Example: `  jitonce export warm.tar.zst
  jitonce export --last warm.tar.zst
  jitonce export --runtime numba - | ssh other jitonce import -`,
		Args: oneFile("name the archive to write, as in `jitonce export warm.tar.zst`"),
	}
	filter.add(command)
	return manage(command, func(m *manager, arguments []string) (result, error) {
		done := exportResult{File: arguments[0]}
		if done.File == standardStream && ui.IsTerminal(os.Stdout) {
			return nil, badUsage(errors.New("an archive is not for a terminal; name a file, or pipe it"))
		}
		chosen, err := filter.choose(m, nil)
		if err != nil {
			return nil, err
		}
		chosen.Keep(func(item inventory.Item) bool { return !m.marks.Revoked[item.Ref] })
		recipes, err := filter.recipes(m, chosen)
		if err != nil {
			return nil, err
		}
		err = writeOutput(done.File, archive.IsExport, func(w io.Writer) (err error) {
			done.Exported, err = archive.Export(w, chosen, recipes, m.spoolDir())
			return err
		})
		if err != nil {
			return nil, err
		}
		if done.Damaged > 0 {
			m.warn(fmt.Sprintf("left out %s; `jitonce verify` says more", ui.Count(done.Damaged, "damaged entry")))
		} else if done.Entries+done.Recipes == 0 {
			m.warn("the archive is empty; `jitonce ls` shows what the store holds")
		}
		if done.File == standardStream {
			return nil, nil
		}
		return done, nil
	})
}

// recipes returns those of the chosen entries. Recipes outlive their entries, so where the flags choose the whole
// store or a whole job, it returns all of those.
func (f filterFlags) recipes(m *manager, chosen *inventory.Inventory) ([]recipe.Recipe, error) {
	book, err := recipe.Read(m.store)
	if err != nil || !f.given() {
		return book.All, err
	}
	which := f.which
	if f.which = (jobFlags{}); !f.given() {
		job, err := which.resolve(m)
		if err != nil {
			return nil, err
		}
		return warm.RecipesOf(job, m.journals, book)
	}
	var keys []string
	for _, item := range chosen.Items {
		keys = append(keys, recipe.KeyOf(item.Key))
	}
	return book.Reach(keys), nil
}

func oneFile(hint string) cobra.PositionalArgs {
	return func(_ *cobra.Command, arguments []string) error {
		if len(arguments) != 1 || arguments[0] == "" {
			return badUsage(errors.New(hint))
		}
		return nil
	}
}

func (m *manager) spoolDir() string { return cmp.Or(m.scratch, os.TempDir()) }

type exportResult struct {
	File string `json:"file"`
	archive.Exported
}

func (r exportResult) write(out io.Writer) error {
	return say(out, "exported %s, to %s", r.Total, r.File)
}
