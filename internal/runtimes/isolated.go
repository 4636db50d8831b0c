package runtimes

import "github.com/jitonce/jitonce/internal/config"

// isolated describes a runtime of which we know only the variable that moves its cache.
func isolated(name, variable string) Runtime {
	return Runtime{Name: name, Gets: Isolation, Prepare: func(s *Setup) error {
		if s.Settings.Mode == config.NoCache {
			s.Env.Set(variable, s.Private(name))
		} else {
			s.Env.Set(variable, s.Lasting(name))
		}
		return nil
	}}
}
