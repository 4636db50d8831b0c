package guard

import (
	"sync"
	"time"
)

// After so many slow calls in a row, a server counts as unavailable.
const maxSlowCalls = 4

type slowness struct {
	threshold time.Duration

	mutex  sync.Mutex
	count  int
	latest time.Time // when the last call that counted ended
}

// lasts is told of a call that has just ended. Calls that overlap count as one, since one hiccup delays them all.
func (s *slowness) lasts(began time.Time) bool {
	if s == nil {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(began) < s.threshold {
		s.count = 0
	} else if !began.Before(s.latest) {
		s.count, s.latest = s.count+1, time.Now()
	}
	return s.count >= maxSlowCalls
}
