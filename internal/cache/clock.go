package cache

import (
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
)

// A clock times one ticket. Tickets nest, as a callee's compile does in its caller's, and each moment counts for only
// one kernel. The session's mutex guards the sums, which the tickets inside add to.
type clock struct {
	asked, answered time.Time
	waited          time.Duration
	cpuBefore       time.Duration // the program's, when it was told to compile
	knowsCPU        bool

	nested    time.Duration // spent on the kernels inside this one, and in waiting for its helpers
	nestedCPU time.Duration // the processor time of those kernels' compiles
	inner     time.Duration // spent on all the tickets inside this one
}

// open makes the ticket the session's innermost.
func (t *Ticket) open() *Ticket {
	t.start()
	s := t.session
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tickets = append(s.tickets, t)
	return t
}

// start is the moment at which the program is answered. A hit is spared the look at its processor time.
func (t *Ticket) start() {
	if t.answered = time.Now(); t.Entry == nil && t.session.CPU != nil {
		t.cpuBefore, t.knowsCPU = t.session.CPU()
	}
}

// cpuUsed is the program's processor time since it was told to compile.
func (t *Ticket) cpuUsed() (used time.Duration, known bool) {
	if t.knowsCPU {
		used, known = t.session.CPU()
	}
	return max(used-t.cpuBefore, 0), known
}

// elapsed is the time that the program has spent on this load or compile, without those nested in it.
func (t *Ticket) elapsed() time.Duration {
	t.session.mutex.Lock()
	defer t.session.mutex.Unlock()
	return max(time.Since(t.answered)-t.nested, 0)
}

// cost is what each later hit saves. Elapsed time swells while the compile waits for a core, and processor time swells
// with the program's other threads, so the lesser of the two is nearest to the compile's time on an idle node.
func (t *Ticket) cost() time.Duration {
	elapsed := t.elapsed()
	used, known := t.cpuUsed()
	if !known {
		return elapsed
	}
	t.session.mutex.Lock()
	defer t.session.mutex.Unlock()
	return min(elapsed, max(used-t.nestedCPU, 0))
}

// settle closes the ticket, and returns its event for the caller to complete and record.
func (t *Ticket) settle(kind journal.Kind) journal.Event {
	s := t.session
	event := s.event(kind, t.asked)
	event.Runtime, event.Name = t.Key.Runtime, t.Key.Name
	event.Waited, event.Seconds, event.Reason = t.waited.Seconds(), t.elapsed().Seconds(), t.Reason
	if !t.Keyless {
		event.Key = t.digest.String()
	}
	if kind == journal.Compile {
		event.Parts, event.Site = t.Key.Parts, t.Site
	}
	t.Entry.Close()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if i := slices.Index(s.tickets, t); i >= 0 {
		if i > 0 {
			t.chargeTo(&s.tickets[i-1].clock, kind)
		}
		s.tickets = slices.Delete(s.tickets, i, i+1)
	}
	return event
}

// chargeTo tells the ticket around this one how much of its time was not its own.
// The time of a helper, and of an attempt that was skipped, is part of the kernel for which it was spent.
func (t *Ticket) chargeTo(outer *clock, kind journal.Kind) {
	outer.inner += time.Since(t.asked)
	if journal.IsHelper(t.Key.Runtime) || kind == journal.Use {
		outer.nested += t.nested + t.waited
		outer.nestedCPU += t.nestedCPU
		return
	}
	used, _ := t.cpuUsed()
	outer.nested += time.Since(t.asked)
	outer.nestedCPU += used
}
