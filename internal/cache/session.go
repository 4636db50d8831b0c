package cache

import (
	"fmt"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/cache/tiers"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/recipe"
)

// A Program is a process that uses the cache, and what it asked for.
type Program struct {
	PID      int
	Settings config.Settings
	Labels   host.Labels
	Started  time.Time // when its `jitonce run` began

	// CPU, if not nil, says how much processor time it has used so far.
	CPU func() (used time.Duration, known bool)

	// Only, if not nil, holds the keys that may be loaded; nothing is then stored. `jitonce bisect` sets it.
	Only map[entry.Digest]bool
}

// AnyKey lets every key be loaded, when it is in a Program's Only.
var AnyKey entry.Digest

func (p Program) event(kind journal.Kind, at time.Time) journal.Event {
	return journal.Event{Kind: kind, Time: at, Labels: p.Labels, PID: p.PID, Mode: string(p.Settings.Mode)}
}

func (p Program) cachesNothing() bool {
	return p.Settings.Mode == config.NoCache || p.Settings.Mode == config.Bypass
}

// WritesStore says whether its mode and rank let it.
func (p Program) WritesStore() bool {
	mode, rank := p.Settings.Mode, p.Labels.Rank
	return mode == config.Normal || mode == config.Recache || (mode == config.Rank0 && (rank == "" || rank == "0"))
}

// A Notifier reaches a program's stderr.
type Notifier interface {
	Say(text string)
	Warn(cause, text string)
}

// A Session is one thread of a program, which asks one thing at a time. Its tickets may nest.
type Session struct {
	Program
	Origin     *recipe.Origin // nil until NoteOrigin
	originText string

	cache    *Cache
	notifier Notifier
	member   *flight.Member
	holder   string // its name on a lease

	opening sync.Mutex
	view    *tiers.View // nil until the stores are needed

	mutex   sync.Mutex      // a ticket may be settled from another goroutine
	tickets []*Ticket       // the open ones, outermost first
	recipes []recipe.Recipe // not yet saved
}

// Connect begins a session. It touches no store until the first Get.
func (c *Cache) Connect(program Program, notifier Notifier) *Session {
	return &Session{
		Program: program, cache: c, notifier: notifier,
		member: c.flights.NewMember(program.Settings.Store, program.PID), holder: c.leases.NewHolder(),
	}
}

// tiers opens the stores at the first call.
func (s *Session) tiers() *tiers.View {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.view == nil {
		s.view = s.cache.node.Open(tiers.Options{
			Settings: s.Settings, Job: s.Labels.Job, Writes: s.WritesStore(), Creates: s.WritesStore() && s.Only == nil,
			Warn: s.Warn,
		})
	}
	return s.view
}

// renewedTiers also takes back the stores whose trouble has passed.
func (s *Session) renewedTiers() *tiers.View {
	view := s.tiers().Renew()
	s.opening.Lock()
	defer s.opening.Unlock()
	s.view = view
	return view
}

// Close hands each of the session's unfinished compiles to one of those who wait for it.
func (s *Session) Close() {
	s.member.EndHeadStart()
	for _, writer := range s.cache.allJournals() {
		writer.Unfold()
	}
	s.mutex.Lock()
	tickets := s.tickets
	s.tickets = nil
	s.mutex.Unlock()
	for _, ticket := range tickets {
		ticket.Entry.Close()
		ticket.flight.End(flight.Orphaned)
	}
	s.SaveRecipes()
}

// Bypass returns a ticket that only counts and times a compile, which has no key. Settle it by Abandon or Skip.
func (s *Session) Bypass(runtime, name, reason string) *Ticket {
	t := &Ticket{Request: Request{Key: entry.Key{Runtime: runtime, Name: name}}, Keyless: true, session: s}
	t.asked, t.Reason = time.Now(), reason
	return t.open()
}

// Revoke retires an entry, so that it is never loaded again. It reports whether the store now says so to every node;
// otherwise only this node knows.
func (s *Session) Revoke(ref entry.Ref, key entry.Key, reason string) (everywhere bool) {
	everywhere = s.tiers().Revoke(ref)
	event := s.event(journal.Revoked, time.Now())
	event.Runtime, event.Name, event.Key, event.Entry = key.Runtime, key.Name, ref.Key.String(), ref.ID.String()
	event.Reason = reason
	s.record(event)
	return everywhere
}

// Warn speaks once for each cause and job, however many of the job's processes meet it on this node.
func (s *Session) Warn(cause, text string) {
	c, name := s.cache, warning{s.Labels.Job, cause}
	c.mutex.Lock()
	repeated := c.warned[name]
	c.warned[name] = true
	c.mutex.Unlock()
	if !repeated {
		s.notifier.Warn(cause, text)
	}
}

// record adds an event to the journal, and prints it if the user asked for a log.
func (s *Session) record(event journal.Event) {
	name := journalName{about: s.Settings.Store}
	var view *tiers.View
	if !s.cachesNothing() {
		view = s.tiers()
		name.in = view.JournalStore()
	}
	if s.cache.journal(name).Add(event) && name.in != nil {
		view.Grew(view.Shared, journal.LineSize)
	}
	s.log(event)
}

func (s *Session) log(event journal.Event) {
	// A program may have hundreds of helpers, whose lines would bury those of its kernels.
	isHelpers := journal.IsHelper(event.Runtime) && event.Kind != journal.Revoked
	if s.Settings.Log && event.Kind != journal.Use && event.Kind != journal.Origin && !isHelpers {
		s.notifier.Say(describe(event))
	}
}

func describe(e journal.Event) string {
	text := fmt.Sprintf("%s %s %q", e.Kind, e.Runtime, e.Name)
	if e.Kind == journal.Hit {
		text += " from the " + e.Source
	} else if e.Seconds > 0 {
		text += fmt.Sprintf(" in %.2f s", e.Seconds)
	}
	if e.Waited > 0 {
		text += fmt.Sprintf(" after a wait of %.2f s", e.Waited)
	}
	if e.Reason != "" {
		text += fmt.Sprintf(": %q", e.Reason)
	}
	if e.NotKept != "" {
		text += fmt.Sprintf("; not stored: %q", e.NotKept)
	}
	return text
}
