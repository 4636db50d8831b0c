package launch

import "github.com/jitonce/jitonce/internal/config"

// Move is SetPath for a cache that the user may have filled on purpose. It tells the hooks where that one is.
func (e *Environment) Move(name, directory string) {
	if users := e.Get(name); users != "" && directory != "" {
		e.Set(config.InternalPrefix+"USERS_"+name, users)
	}
	e.SetPath(name, directory)
}
