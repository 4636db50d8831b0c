package tiers

import (
	"log"
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	// A file of recipes ends at about this size, and another begins.
	maxRecipeFile = 1 << 20
	// With more than this unwritten, the store has hung, and later recipes are dropped.
	maxPendingRecipes = 4 << 20
)

// A recipeWriter adds to this agent's file in one store.
type recipeWriter struct {
	// Only the one goroutine that is writing uses these.
	id   entry.ID
	size int

	mutex   sync.Mutex
	pending []byte
	writing bool
}

// AppendRecipes adds lines to the store. Like a journal's, they are written at once but in the background,
// so that a slow store delays no program.
func (v *View) AppendRecipes(lines []byte) {
	if !v.CanWrite(v.Shared) {
		return
	}
	v.Grew(v.Shared, int64(len(lines)))
	w := &v.Shared.shared.recipes
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.pending) < maxPendingRecipes {
		w.pending = append(w.pending, lines...)
	}
	if !w.writing {
		w.writing = true
		go w.drain(v.Shared.shared)
	}
}

// drain gives no warning of a failure, since a lost recipe only costs time.
func (w *recipeWriter) drain(s *sharedStore) {
	for lines := w.take(); lines != nil; lines = w.take() {
		if w.size == 0 || w.size >= maxRecipeFile {
			w.id, w.size = entry.NewID(), 0
		}
		w.size += len(lines)
		if err := s.unguarded.AppendRecipes(w.id, lines); err != nil {
			log.Printf("cannot add recipes to %s: %v", s.Location(), err)
			w.size = 0 // its last line may be cut short, and would spoil the next
		}
	}
}

func (w *recipeWriter) take() (lines []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	lines, w.pending, w.writing = w.pending, nil, w.pending != nil
	return lines
}
