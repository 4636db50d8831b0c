package recipe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// MaxBytes is the most that a store keeps of recipes, however large its cap.
const MaxBytes = 32 << 20

const (
	minBytes = 256 << 10
	// Whoever wants any recipe reads all the files, so gc merges them when there are more than this.
	maxFiles = 128
)

// A Book is the recipes of some stores.
type Book struct {
	All   []Recipe // in the order in which they were asked for
	byKey map[string]int
}

// NewBook sorts recipes, and drops those that it was given twice.
func NewBook(recipes []Recipe) *Book {
	b := &Book{byKey: map[string]int{}}
	slices.SortStableFunc(recipes, func(a, b Recipe) int { return a.Asked.Compare(b.Asked) })
	seen := map[[2]string]bool{}
	for _, r := range recipes {
		if name := [2]string{r.Job, r.Key}; !seen[name] {
			seen[name], b.byKey[r.Key] = true, len(b.All)
			b.All = append(b.All, r)
		}
	}
	return b
}

// Read returns what the stores have. With an error, the book has what could be read.
func Read(stores ...*store.Store) (*Book, error) {
	var recipes []Recipe
	var failures error
	for _, s := range stores {
		files, listErr := s.RecipeFiles()
		found, readErr := readFiles(files)
		recipes, failures = append(recipes, found...), errors.Join(failures, listErr, readErr)
	}
	return NewBook(recipes), failures
}

// readFiles passes over those that have gone, or that are not safe to use: a recipe is code, as an entry is.
func readFiles(files []store.File) (recipes []Recipe, err error) {
	for _, file := range files {
		r, err := file.OpenTrusted()
		if err == nil {
			var lines []byte
			lines, err = io.ReadAll(io.LimitReader(r, 2*MaxBytes))
			recipes = append(recipes, Decode(lines)...)
			r.Close()
		}
		harmless := []error{nil, fs.ErrNotExist, fs.ErrPermission, store.ErrUntrusted, entry.ErrDamaged}
		if !slices.ContainsFunc(harmless, func(kind error) bool { return errors.Is(err, kind) }) {
			return recipes, fmt.Errorf("cannot read the recipes: %w", err)
		}
	}
	return recipes, nil
}

// Find returns the newest recipe for a key.
func (b *Book) Find(key string) (Recipe, bool) {
	place, found := b.byKey[key]
	if !found {
		return Recipe{}, false
	}
	return b.All[place], true
}

// Reach returns the recipes for some keys, and all that those need.
func (b *Book) Reach(keys []string) (reached []Recipe) {
	seen := map[string]bool{}
	for keys = slices.Clone(keys); len(keys) > 0; keys = keys[1:] {
		if r, found := b.Find(keys[0]); found && !seen[r.Key] {
			seen[r.Key], reached, keys = true, append(reached, r), append(keys, r.Needs...)
		}
	}
	return reached
}

// Add saves the recipes that a store lacks, and returns their number.
func Add(s *store.Store, recipes []Recipe) (int, error) {
	has, err := Read(s)
	if err != nil {
		return 0, err
	}
	present := map[[2]string]bool{}
	for _, r := range has.All {
		present[[2]string{r.Job, r.Key}] = true
	}
	if recipes = slices.DeleteFunc(recipes, func(r Recipe) bool { return present[[2]string{r.Job, r.Key}] }); len(recipes) == 0 {
		return 0, nil
	}
	return len(recipes), s.SaveRecipes(Encode(recipes))
}

// Room is what recipes may take of a store with this cap.
func Room(maxSize int64) int64 { return min(max(maxSize/20, minBytes), MaxBytes) }

// Size is what the files count for in a store's size.
func Size(files []store.File) (bytes int64) {
	for _, file := range files {
		bytes += max(file.Size, store.HintSize)
	}
	return bytes
}

// Trim replaces a store's files of recipes by a single one, if they are too many or take more than room.
// The oldest recipes go first, except that a job which only loads leaves none, and needs those of its entries.
// entries is called only if any must go, and returns the keys of the store's entries.
func Trim(s *store.Store, files []store.File, room int64, entries func() map[string]bool) error {
	if len(files) <= maxFiles && Size(files) <= room {
		return nil
	}
	recipes, err := readFiles(files)
	if err != nil {
		return err
	}
	recipes = NewBook(recipes).All
	// A quarter is left free, so that the next few collections have nothing to do.
	if room -= room / 4; int64(len(Encode(recipes))) > room {
		recipes = newestWithin(recipes, room, entries())
	}
	if len(recipes) > 0 {
		if err := s.SaveRecipes(Encode(recipes)); err != nil {
			return err
		}
	}
	_, err = store.RemoveAll(files)
	return err
}

func newestWithin(recipes []Recipe, room int64, hasEntry map[string]bool) (kept []Recipe) {
	for _, withEntry := range []bool{true, false} {
		for _, r := range slices.Backward(recipes) {
			if hasEntry[r.Key] == withEntry && room > 0 {
				if room -= int64(len(Encode([]Recipe{r}))); room >= 0 {
					kept = append(kept, r)
				}
			}
		}
	}
	return NewBook(kept).All
}
