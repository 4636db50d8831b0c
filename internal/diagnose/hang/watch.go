package hang

import (
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	looksPerPeriod = 3
	minInterval    = 100 * time.Millisecond
	maxDeaths      = 4 // the latest ones, for each process
)

// Program is a process to watch, with its descendants.
type Program struct {
	proc.ID
	HangAfter time.Duration
	Kill      bool
	Ignore    bool   // neither it nor its descendants are watched, even as part of an enclosing program
	Run       string // its run's directory, which tells a nested run from a child of the same one
}

// Watcher reports deadlocks that last. Its zero value is ready, and it is safe for concurrent use.
type Watcher struct {
	mutex    sync.Mutex
	programs map[proc.ID]Program
	deaths   map[proc.ID][]Death
}

// Watch follows a program in the background until it ends.
func (w *Watcher) Watch(program Program) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.programs == nil {
		w.programs, w.deaths = map[proc.ID]Program{}, map[proc.ID][]Death{}
	}
	_, known := w.programs[program.ID]
	w.programs[program.ID] = program
	if !known {
		go w.follow(program.ID)
	}
}

// WorkerDied records a death in the pool of a process. Without one, no pool is taken to be stuck.
func (w *Watcher) WorkerDied(parent proc.ID, death Death) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if _, watched := w.programs[parent]; watched {
		deaths := append(w.deaths[parent], death)
		w.deaths[parent] = deaths[max(0, len(deaths)-maxDeaths):]
	}
}

func (w *Watcher) deathsIn(parent proc.ID) []Death {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.deaths[parent])
}

// sighting is a hang, and how many later looks have found it the same. Looks are counted instead of
// seconds, since the clock also runs while a scheduler has the job suspended.
type sighting struct {
	Hang
	repeats int
}

func (w *Watcher) follow(id proc.ID) {
	defer w.forget(id)
	defer func() { // a bug in reading a process must not cost the node its agent
		if bug := recover(); bug != nil {
			log.Printf("a bug ended the watch for hangs of process %d: %v\n%s", id.PID, bug, debug.Stack())
		}
	}()
	var seen []sighting
	reported := map[Kind]bool{} // one report for each kind, since a pool's workers may all hang in the same way
	for {
		program, _ := w.program(id)
		time.Sleep(max(minInterval, program.HangAfter/looksPerPeriod))
		program, _ = w.program(id)
		if stat, err := id.Stat(); err != nil || (stat.Exiting() && stat.Threads <= 1) {
			return
		}
		hangs, _ := Look(w.processesOf(program), func(id proc.ID) bool { return len(w.deathsIn(id)) > 0 })
		seen = track(seen, hangs)
		for _, s := range seen {
			if s.repeats >= looksPerPeriod && !reported[s.Kind] {
				reported[s.Kind] = true
				w.act(program, s.Hang)
				if program.Kill {
					return
				}
			}
		}
	}
}

// track returns a sighting for each hang, with one more repeat if it has not moved since the last look.
func track(before []sighting, hangs []Hang) []sighting {
	var after []sighting
	for _, hang := range hangs {
		next := sighting{Hang: hang}
		if i := slices.IndexFunc(before, func(s sighting) bool { return s.SameAs(hang) }); i >= 0 {
			next.repeats = before[i].repeats + 1
		}
		after = append(after, next)
	}
	return after
}

// processesOf returns the program and its descendants, except those under a nested `jitonce run`, which is watched
// by itself. It returns none if an ancestor of the same run is watched, since that one's watch covers them.
func (w *Watcher) processesOf(program Program) []proc.Stat {
	if program.Ignore || w.hasWatchedAncestor(program) {
		return nil
	}
	excluded := map[int]bool{os.Getpid(): true}
	return slices.DeleteFunc(program.Tree(), func(stat proc.Stat) bool {
		if inner, ok := w.program(stat.ID); excluded[stat.Parent] || (ok && inner.Run != program.Run) {
			excluded[stat.PID] = stat.ID != program.ID
		}
		return excluded[stat.PID]
	})
}

func (w *Watcher) hasWatchedAncestor(program Program) bool {
	stat, err := program.Stat()
	for err == nil && stat.Parent > 0 {
		stat, err = proc.Find(stat.Parent)
		if ancestor, watched := w.program(stat.ID); watched {
			return ancestor.Run == program.Run
		}
	}
	return false
}

func (w *Watcher) act(program Program, hang Hang) {
	hang.Deaths = w.deathsIn(hang.Process.ID)
	last := "  the program is left as it is; JITONCE_ON_HANG=kill would end it"
	if program.Kill {
		last = "  ending the program, since JITONCE_ON_HANG=kill"
	}
	text := "jitonce: " + strings.Join(append(hang.Report().Lines(), last), "\njitonce: ") + "\n"
	// The program's own stderr is tried first. A hung child's is often a pipe that nobody will read any more.
	if program.Tell(text) != nil && hang.Process.ID != program.ID {
		_ = hang.Process.Tell(text)
	}
	if program.Kill {
		// Parents go first, so that none sees a child die and replaces it, or exits 0.
		for _, stat := range program.Tree() {
			if stat.PID != os.Getpid() {
				_ = stat.Kill()
			}
		}
	}
}

func (w *Watcher) program(id proc.ID) (Program, bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	program, ok := w.programs[id]
	return program, ok
}

func (w *Watcher) forget(id proc.ID) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.programs, id)
	delete(w.deaths, id)
}
