package warm

import (
	"cmp"
	"errors"
	"fmt"
)

const cannotStart = "cannot use %s (%w); name a Python 3.9 or later with --python"

// A slot is the place of one worker. When that dies, the next step starts another.
type slot struct {
	*run
	defers bool // its imports put off the signatures that they declare, which are tasks
	worker *worker
}

func (s *slot) replay(t *task) skip {
	for _, earlier := range t.after {
		if found := s.fatalSkip(earlier.node); found.fatal {
			return found // its own compile would come to the same end
		}
	}
	claimed, mine := s.claim(t)
	if !mine {
		return skip{}
	}
	defer claimed.End(false)
	replay := step{Runtime: t.Runtime, Body: t.Body, Hold: s.hold(t.total)}
	outcome := s.do(t.imports, replay)
	if outcome.fatal && outcome.Outcome == Failed { // something else may have killed it, such as a lack of memory
		outcome = s.do(t.imports, replay)
	}
	return outcome
}

// hold is how long the job may wait for a worker's compile that took it these seconds. On a busy node the worker gets
// no CPU, and the job must not wait much longer than its own compile would take.
func (s *slot) hold(seconds float64) float64 {
	if !s.BesideJob {
		return 0
	}
	return 1 + 2*seconds
}

// do imports the modules that the worker lacks, and then takes the step.
func (s *slot) do(modules []string, next step) skip {
	for _, module := range modules {
		var known reply
		s.locked(func() { known = s.modules[importing{module, s.defers}] })
		if known.Outcome != "" {
			return skip{known, known.Outcome == Hung}
		}
	}
	if !s.start() {
		return skip{}
	}
	for _, module := range modules {
		if !s.worker.imported[module] {
			if outcome := s.ask(step{Import: module, Hold: s.hold(s.plan.longest())}); outcome.Outcome != "" {
				return s.giveUpOn(module, outcome)
			}
			s.worker.imported[module] = true
		}
	}
	return s.ask(next)
}

// giveUpOn spares the other recipes of a module another try. A worker's death may be chance, so that takes two.
func (s *slot) giveUpOn(module string, outcome skip) skip {
	outcome.Reason = fmt.Sprintf("cannot import %s: %s", module, outcome.Reason)
	s.locked(func() {
		name := importing{module, s.defers}
		if _, triedBefore := s.modules[name]; outcome.fatal && outcome.Outcome == Failed && !triedBefore {
			s.modules[name] = reply{}
		} else if s.modules[name] = outcome.reply; outcome.Outcome == Hung {
			s.modules[importing{module, !s.defers}] = outcome.reply
		}
	})
	return outcome
}

func (s *slot) ask(next step) skip {
	answer := s.worker.ask(next, s.Timeout)
	s.locked(func() { s.result.count(answer.Stored) })
	return skip{answer, s.worker.dead}
}

// start reports whether the slot has a worker. If none can be had, the whole run fails.
func (s *slot) start() bool {
	const tries = 2
	var failure error
	s.locked(func() { failure = s.failure })
	if failure != nil || s.ctx.Err() != nil {
		return false
	}
	for try := 0; s.worker == nil || s.worker.dead; try++ {
		if try == tries {
			s.locked(func() { s.failure = cmp.Or(s.failure, fmt.Errorf(cannotStart, s.origin.Python, failure)) })
			return false
		}
		if s.worker, failure = s.startWorker(s.ctx, s.origin); failure != nil {
			continue
		}
		first := step{Setup: &setup{s.origin, launcherVariables(s.Environment), s.defers, []string{}, s.BesideJob}}
		if s.defers { // else it keeps to the job's order, and so settles everything as today's code would
			first.Setup.Premises = append(first.Setup.Premises, s.plan.premises...)
		}
		if answer := s.worker.ask(first, s.Timeout); answer.Outcome != "" {
			s.worker.stop()
			failure = errors.New(answer.Reason)
		}
	}
	return true
}
