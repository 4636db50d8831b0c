package archive

import (
	"fmt"
	"io"
	"os"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/ui"
)

// Imported is what Import added.
type Imported struct {
	inventory.Total
	Present  int `json:"present"`   // entries that the store had already
	SetAside int `json:"set_aside"` // entries that the store has revoked
	Recipes  int `json:"recipes"`   // that the store lacked
}

// Import adds an archive's entries, of at most maxSize in all, to the store that target lists.
// It checks the whole archive in a first pass, so that one that is refused adds nothing. A pipe cannot be read twice,
// so it is copied to spoolDir, where large entries go too.
func Import(r io.ReadSeeker, target *inventory.Inventory, maxSize int64, spoolDir string) (done Imported, err error) {
	var firstPass io.Reader = r
	begin, err := r.Seek(0, io.SeekCurrent)
	if err != nil {
		spool, err := os.CreateTemp(spoolDir, "spool-")
		if err != nil {
			return done, err
		}
		defer spool.Close()
		_ = os.Remove(spool.Name())
		firstPass, r, begin = io.TeeReader(r, spool), spool, 0
	}
	count, err := check(firstPass, maxSize, target.Progress)
	if err == nil {
		_, err = r.Seek(begin, io.SeekStart)
	}
	if err != nil {
		return done, err
	}
	marks, err := target.Store.Marks(true)
	if err != nil {
		return done, fmt.Errorf("the store cannot be written: %w", err)
	}
	present := make(map[entry.Ref]bool, len(target.Items))
	for _, item := range target.Items {
		present[item.Ref] = true
	}
	target.Progress.Stage("importing entries", count)
	err = read(r, maxSize, func(ref entry.Ref, size int64, content io.Reader) error {
		target.Progress.Add(1)
		switch {
		case marks.Revoked[ref]:
			done.SetAside++
		case present[ref]:
			done.Present++
		default:
			e, err := entry.Read(content, size, ref, spoolDir)
			if err != nil {
				return classify(err)
			}
			defer e.Close()
			if ref.Key == recipesKey.Digest() {
				done.Recipes, err = importRecipes(e, target)
				return err
			}
			if err := target.Store.Put(e); err != nil {
				return fmt.Errorf("the store cannot be written, after %s: %w", done.Total, err)
			}
			present[ref] = true
			done.Add(size)
		}
		return nil
	})
	return done, err
}

func importRecipes(e *entry.Entry, target *inventory.Inventory) (added int, err error) {
	lines, err := io.ReadAll(io.LimitReader(e.Body(), 2*recipe.MaxBytes))
	if err == nil {
		added, err = recipe.Add(target.Store, recipe.Decode(lines))
	}
	if err != nil {
		return 0, fmt.Errorf("the store cannot take the recipes: %w", err)
	}
	return added, nil
}

// check reads a whole archive, and counts its entries.
func check(r io.Reader, maxSize int64, progress *ui.Progress) (count int, err error) {
	progress.Stage("checking the archive", 0)
	err = read(r, maxSize, func(ref entry.Ref, size int64, content io.Reader) error {
		count++
		progress.Add(1)
		_, err := inventory.Check(content, size, ref)
		return classify(err)
	})
	return count, err
}
