// Package flight makes the processes of one agent compile each key once. The first to ask for a key leads its flight:
// it asks the stores, and compiles if it must. The others follow, which means that they sleep until the flight ends.
package flight

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/awake"
)

// A Table holds an agent's flights. Its mutex guards them and their members, and is never held across a wait.
type Table struct {
	headStart time.Duration
	mutex     sync.Mutex
	flights   map[flightName]*Flight
}

type flightName struct {
	store string
	key   entry.Digest
}

// NewTable returns a table whose leaders get a head start of at most that long. See Flight.Land.
func NewTable(headStart time.Duration) *Table {
	return &Table{headStart: headStart, flights: map[flightName]*Flight{}}
}

// A Member is one thread of a program. It waits for one thing at a time, but its compiles may nest.
type Member struct {
	table *Table
	store string
	pid   int

	compiles  []*Flight // its unfinished compiles, outermost first
	following *Flight
	elsewhere []string // the short keys that it waits for in a store
	stalled   bool     // it has kept a follower waiting for too long, and has stored nothing since
	history
}

// NewMember admits a thread of the process pid. Only members that use the same store share flights.
func (t *Table) NewMember(store string, pid int) *Member {
	return &Member{table: t, store: store, pid: pid}
}

// A Flight is one member fetching or compiling a key on behalf of all.
type Flight struct {
	name   flightName
	leader *Member

	compiling chan struct{} // closed when the leader begins to compile
	done      chan struct{} // closed when the flight has ended
	ending    sync.Once
	outcome   Outcome

	onEnd  func(Outcome)
	hold   *awake.Timer // nil if followers wait for as long as the leader compiles
	slow   bool         // the leader compiles or waits for another node, so following it counts as a wait
	landed bool         // the entry is stored, and the flight lasts only for its leader's head start
}

// An Outcome says why a follower was woken, and so what it should do.
type Outcome int

// A flight ends with one of the first five. The last two concern one follower, and the flight goes on.
const (
	Published  Outcome = iota // there is an entry
	Orphaned                  // the leader has gone: ask again, and one follower will lead
	Stalled                   // the leader took too long: ask again likewise
	Failed                    // the compile stored nothing: all compile at once
	Unstorable                // no compile of this key stores anything: all compile at once
	GaveUp                    // this follower's context has ended
	InCycle                   // the leader is waiting for this follower
)

// cycleCheck is how often a follower with a compile of its own looks for a call cycle.
const cycleCheck = 100 * time.Millisecond

// Enter returns the key's flight, and whether this member has just begun it. A leader must End or Land it.
func (m *Member) Enter(key entry.Digest) (f *Flight, leads bool) {
	defer m.EndHeadStart() // only now that it has its place in the next flight
	name := flightName{m.store, key}
	m.table.mutex.Lock()
	defer m.table.mutex.Unlock()
	if f = m.table.flights[name]; f != nil {
		return f, false
	}
	f = &Flight{name: name, leader: m, compiling: make(chan struct{}), done: make(chan struct{}), onEnd: func(Outcome) {}}
	m.table.flights[name] = f
	return f, true
}

// Follow sleeps until a flight ends. Once it has watched the leader compile for maxWait, it ends the flight as Stalled.
// The time that it returns is 0 if the leader only had to fetch the entry.
func (m *Member) Follow(ctx context.Context, f *Flight, maxWait time.Duration) (_ Outcome, waited time.Duration) {
	began := time.Now()
	var recheck <-chan time.Time
	var timer *awake.Timer
	defer func() { timer.Stop() }()
	overdue := make(chan struct{}, 1)
	m.locked(func() {
		if m.following = f; len(m.compiles) > 0 {
			recheck = time.Tick(cycleCheck)
		}
	})
	defer m.locked(func() {
		if m.following = nil; f.slow {
			waited = time.Since(began)
		}
	})
	for compiling := f.compiling; ctx.Err() == nil; {
		if m.leaveCycle() {
			return InCycle, 0
		}
		select {
		case <-f.done:
			return f.outcome, 0
		case <-compiling:
			m.locked(func() {
				if f.leader.stalled { // one wait for it was enough
					maxWait = 0
				}
			})
			compiling, timer = nil, awake.AfterFunc(maxWait, func() { overdue <- struct{}{} })
		case <-overdue:
			m.locked(func() { f.leader.stalled = f.leader.stalled || !f.landed })
			f.End(Stalled)
		case <-recheck:
		case <-ctx.Done():
		}
	}
	return GaveUp, 0
}

func (m *Member) locked(work func()) {
	m.table.mutex.Lock()
	defer m.table.mutex.Unlock()
	work()
}

// Compile says that the leader now compiles. If hold is not 0, the flight fails after that long.
// onEnd runs before the followers wake, and may be called more than once.
func (f *Flight) Compile(hold time.Duration, onEnd func(Outcome)) {
	m := f.leader
	m.locked(func() { f.slow, f.onEnd, m.compiles = true, onEnd, append(m.compiles, f) })
	close(f.compiling)
	if hold > 0 {
		m.locked(func() { f.hold = awake.AfterFunc(hold, func() { f.End(Failed) }) })
	}
}

// Compiling reports whether followers still count on the leader's compile. It is false for a nil Flight.
func (f *Flight) Compiling() (compiling bool) {
	if f != nil {
		f.leader.locked(func() { compiling = slices.Contains(f.leader.compiles, f) })
	}
	return compiling
}

// End wakes the followers. It does nothing to a Flight that is nil or has ended.
func (f *Flight) End(outcome Outcome) {
	if f == nil {
		return
	}
	f.ending.Do(func() {
		f.stopCompiling(outcome)
		f.leader.locked(func() { delete(f.leader.table.flights, f.name); f.hold.Stop() })
		f.outcome = outcome
		close(f.done)
	})
}

func (f *Flight) stopCompiling(outcome Outcome) {
	m := f.leader
	m.locked(func() { m.compiles = slices.DeleteFunc(m.compiles, func(other *Flight) bool { return other == f }) })
	f.onEnd(outcome)
}

// Overtake says that this member has stored a key whose flight it does not lead. Those who wait for it can stop.
func (m *Member) Overtake(key entry.Digest) {
	var f *Flight
	m.locked(func() { m.stalled, f = false, m.table.flights[flightName{m.store, key}] })
	if f.Compiling() {
		f.End(Published)
	}
}
