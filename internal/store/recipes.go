package store

import (
	"io"

	"github.com/jitonce/jitonce/internal/entry"
)

// RecipeFiles lists the files of recipes. Package recipe knows what is in them.
func (s *Store) RecipeFiles() ([]File, error) {
	names, err := s.list(recipesFolder, "")
	return s.filesAmong(recipesFolder, names, func(name string) bool { return isName(name, "", recipesSuffix, entry.ParseID) }), err
}

// SaveRecipes makes a whole file of recipes at once.
func (s *Store) SaveRecipes(lines []byte) error { return s.save(recipesName(entry.NewID()), lines) }

// AppendRecipes adds to a file that only this Store writes, one call at a time.
func (s *Store) AppendRecipes(id entry.ID, lines []byte) error {
	return s.backend.Append(background, recipesName(id), lines, true)
}

// OpenTrusted is Open for a file that says what to run. It refuses one that a stranger could have written.
func (f File) OpenTrusted() (io.ReadCloser, error) {
	r, _, err := f.store.open(f.name, 0, 0)
	return r, err
}
