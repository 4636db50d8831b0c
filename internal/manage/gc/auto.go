package gc

import (
	"time"

	"github.com/jitonce/jitonce/internal/store"
)

const (
	manyRevocations = 500
	// After so many agents in a row were killed in one step, that step is too long for the jobs that there are.
	hopelessAttempts = 8
)

// Continue does a collection for an agent, or the rest of one that another agent was killed in.
// It returns store.ErrHeld if a living agent is at it.
func Continue(s *store.Store, policy Policy) error {
	began := time.Now()
	task, err := s.Begin(store.Collecting)
	if err != nil {
		return err
	}
	defer task.End()
	policy.automatic = true
	r := &round{store: s, policy: policy}
	var savedAt int
	r.state, savedAt = decodeCheckpoint(s, task.Checkpoint)
	r.hurried = task.Attempt-savedAt >= hopelessAttempts

	// A checkpoint is as large as the list of entries, so it is saved only once there is more work than that to lose.
	saved, cost := time.Now(), time.Since(began)/2
	return r.run(func() {
		if now := time.Now(); now.Sub(saved) >= max(2*cost, saved.Sub(began)/2) || r.hurried {
			task.Save(r.encode(task.Attempt))
			saved, cost = time.Now(), time.Since(now)
		}
	})
}
