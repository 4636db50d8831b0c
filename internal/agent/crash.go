package agent

import "github.com/jitonce/jitonce/internal/cache"

// lostWhileLoading is called when a connection ends with hits that it never confirmed, innermost last.
func (s *session) lostWhileLoading(_ []*cache.Ticket) {}
