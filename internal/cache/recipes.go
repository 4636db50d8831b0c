package cache

import (
	"encoding/json"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/recipe"
)

// NoteOrigin takes a recipe.Origin as JSON, and journals it if it is new to this session.
// A job that only loads leaves no recipes, so this is how `jitonce warm` learns of its interpreter.
func (s *Session) NoteOrigin(text string) {
	if text == "" || text == s.originText || s.cachesNothing() {
		return
	}
	event := s.event(journal.Origin, time.Now())
	if json.Unmarshal([]byte(text), &event.Origin) == nil {
		s.originText, s.Origin = text, event.Origin
		s.record(event)
	}
}

// RecipeKey is what the recipes of its callers call this ticket's compile.
func (t *Ticket) RecipeKey() string { return recipe.KeyOf(t.digest) }

// LeaveRecipe comes just before Put. The adapter has filled in what only it can know.
func (t *Ticket) LeaveRecipe(r recipe.Recipe) {
	if !t.Keep || t.Entry != nil {
		return
	}
	s := t.session
	r.Key, r.Runtime, r.Name, r.Asked = t.RecipeKey(), t.Key.Runtime, t.Key.Name, t.asked.UTC()
	r.Job, r.Origin = s.Labels.Job, s.Origin
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r.Seconds = (time.Since(t.answered) - t.inner).Round(time.Millisecond).Seconds()
	s.recipes = append(s.recipes, r)
}

// SaveRecipes waits for the outermost ticket to be settled, since one kernel may bring hundreds of helpers.
func (s *Session) SaveRecipes() {
	var recipes []recipe.Recipe
	s.mutex.Lock()
	if len(s.tickets) == 0 {
		recipes, s.recipes = s.recipes, nil
	}
	s.mutex.Unlock()
	if len(recipes) > 0 {
		s.tiers().AppendRecipes(recipe.Encode(recipes))
	}
}
