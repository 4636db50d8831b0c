package agent

import (
	"strconv"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/diagnose/bisect"
	"github.com/jitonce/jitonce/internal/diagnose/crash"
)

// loading is the entry that a session's program is loading, and the witness of what becomes of the program.
type loading struct {
	ticket  *cache.Ticket
	witness *crash.ExitWatcher
}

// noteLoading runs before each reply, since the program may not survive a hit.
func (s *session) noteLoading() {
	ticket := s.innermostHit()
	if ticket != nil && s.loading.witness == nil {
		s.loading.witness = crash.NewExitWatcher(s.program.PID)
	}
	if s.loading.witness != nil {
		s.loading.witness.Loading(ticket != nil)
	}
	if s.loading.ticket = ticket; ticket != nil {
		s.noteServed(ticket)
	}
}

// noteServed makes a hit a suspect for the bisection that runs this program, if one does.
func (s *session) noteServed(ticket *cache.Ticket) {
	if s.program.onlyFile != "" {
		bisect.RecordServed(s.program.onlyFile, bisect.Served{
			Entry: ticket.Entry.String(), Runtime: ticket.Key.Runtime, Name: ticket.Key.Name, Store: s.program.Settings.Store,
		})
	}
}

// innermostHit is nil while the program compiles something on behalf of a load.
func (s *session) innermostHit() *cache.Ticket {
	latest := 0
	for id := range s.tickets {
		number, _ := strconv.Atoi(id)
		latest = max(latest, number)
	}
	if ticket := s.tickets[strconv.Itoa(latest)]; ticket != nil && ticket.Entry != nil {
		return ticket.Ticket
	}
	return nil
}

// setAsideIfCrashed runs when the connection has ended.
func (s *session) setAsideIfCrashed() {
	if s.loading.witness == nil {
		return
	}
	defer s.loading.witness.Close()
	// A bisection needs the same entries in every run, and sets the guilty one aside itself.
	if s.loading.ticket == nil || s.program.Only != nil {
		return
	}
	if how, crashed := s.loading.witness.Crash(); crashed {
		s.loading.ticket.Revoke("a process " + how + " while loading it")
	}
}
