package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
)

// A Chore is a kind of upkeep. A scheduler may kill the agent that does one at any moment, so the store itself says
// what is due, how far it has got, and who is at it:
//
//	due.CHORE                             it should be begun
//	todo.CHORE.ID                         it has been begun, and this is its latest checkpoint
//	doing.CHORE.BEGAN.BEAT.ATTEMPT.AGENT  an agent is at it, and lived at the time BEAT
//
// These lie among the marks, which every job lists anyway. So learning that nothing is due costs no request.
type Chore string

// The chores.
const (
	Packing    Chore = "pack"
	Collecting Chore = "gc"
	trimming   Chore = "trim"
)

const (
	duePrefix, todoPrefix, doingPrefix = "due.", "todo.", "doing."

	// Unlike a waiter for a lease, an agent may not live long enough to watch for beats, so it compares clocks.
	// If those disagree, two agents do a chore at once, which only wastes their work.
	choreBeat = 2 * time.Second
	choreDead = 6 * time.Second
	// The beats stop after this long. An agent that is stuck on one file must not keep all others from the chore.
	longestTurn = 15 * time.Minute

	maxCheckpointSize = 1 << 30
)

// A worker is what the name doing.* says.
type worker struct {
	chore       Chore
	began, beat int64 // in Unix nanoseconds
	attempt     int
	agent       string
}

func (w worker) name() string {
	return fmt.Sprintf("%s%s.%d.%d.%d.%s", doingPrefix, w.chore, w.began, w.beat, w.attempt, w.agent)
}

func (w worker) lives() bool {
	return time.Since(time.Unix(0, w.beat)).Abs() < choreDead && !host.HasEnded(w.agent)
}

func parseWorker(name string) (w worker, ok bool) {
	words := strings.Split(name, ".")
	if len(words) != 6 {
		return w, false
	}
	w.chore, w.agent = Chore(words[1]), words[5]
	w.began, _ = strconv.ParseInt(words[2], 10, 64)
	w.beat, _ = strconv.ParseInt(words[3], 10, 64)
	w.attempt, _ = strconv.Atoi(words[4])
	return w, w.name() == name && w.attempt >= 0 && w.attempt < 1<<30
}

func (c Chore) dueName() string             { return duePrefix + string(c) }
func (c Chore) todoName(id entry.ID) string { return todoPrefix + string(c) + "." + id.String() }

// checkpoints returns the ids of a chore's checkpoints among the names of marks, in rising order.
func (c Chore) checkpoints(names []string) []entry.ID {
	return idsBetween(names, todoPrefix+string(c)+".", "")
}

func isCheckpoint(name string) bool {
	return slices.ContainsFunc([]Chore{Packing, Collecting}, func(c Chore) bool { return c.checkpoints([]string{name}) != nil })
}

// A choreList is the chores that were due or unfinished at the latest listing of the marks.
type choreList struct {
	sync.Mutex
	due []Chore
}

func (s *Store) listMarks() ([]string, error) {
	names, err := s.list(marksFolder, "")
	s.chores.Lock()
	defer s.chores.Unlock()
	s.chores.due = slices.DeleteFunc([]Chore{Packing, Collecting, trimming}, func(c Chore) bool {
		return !slices.Contains(names, c.dueName()) && c.checkpoints(names) == nil
	})
	return names, err
}

// WasDue reports whether a chore was due or unfinished when the marks were last listed. It does not ask the backend.
func (s *Store) WasDue(chore Chore) bool {
	s.chores.Lock()
	defer s.chores.Unlock()
	return slices.Contains(s.chores.due, chore)
}

// IsDue is WasDue after a new listing.
func (s *Store) IsDue(chore Chore) bool {
	_, _ = s.listMarks()
	return s.WasDue(chore)
}

// Request makes a chore due. If it is under way, it is done once more afterwards.
func (s *Store) Request(chore Chore) error { return s.mark(markName(chore.dueName())) }

// A Task is one agent's turn at a chore. Only one goroutine may use it.
type Task struct {
	Checkpoint []byte // the latest that an earlier turn saved; empty if there is none, or it is damaged
	Attempt    int    // how many agents in a row have been cut off at this chore

	store       *Store
	worker      worker
	checkpoints []entry.ID
	stop        chan struct{}
}

// Begin takes a turn at a chore, or returns ErrHeld if a living agent has one. The turn lasts until End.
func (s *Store) Begin(chore Chore) (*Task, error) {
	names, err := s.listMarks()
	if err != nil {
		return nil, err
	}
	now := time.Now().UnixNano()
	me := worker{chore: chore, began: now, beat: now, agent: host.Self()}
	var dead []string
	earliestLiving := now
	for _, name := range names {
		switch w, ok := parseWorker(name); {
		case !ok:
		case w.lives() && w.chore == chore:
			return nil, ErrHeld
		case w.lives():
			earliestLiving = min(earliestLiving, w.began)
		case w.chore == chore:
			dead, me.attempt = append(dead, markName(name)), max(me.attempt, w.attempt+1)
		}
	}
	// A full store is the one that most needs its upkeep, so there the turn goes on unannounced.
	if err := s.mark(markName(me.name())); err != nil && !isFull(err) {
		return nil, err
	}
	_ = s.remove(dead...)
	// Of those who have begun together, the earliest goes on.
	if names, err = s.listMarks(); err != nil || slices.ContainsFunc(names, me.yieldsTo) {
		_ = s.remove(markName(me.name()))
		return nil, errors.Join(ErrHeld, err)
	}
	if dead != nil {
		s.removeUnfinishedFiles(names, time.Unix(0, earliestLiving))
	}

	t := &Task{Attempt: me.attempt, store: s, worker: me, checkpoints: chore.checkpoints(names), stop: make(chan struct{})}
	if len(t.checkpoints) > 0 {
		t.Checkpoint = s.readCheckpoint(chore.todoName(slices.Max(t.checkpoints)))
	} else if slices.Contains(names, chore.dueName()) {
		t.checkpoints = []entry.ID{entry.NewID()}
		if s.backend.Mark(background, markName(chore.todoName(t.checkpoints[0])), markName(chore.dueName())) != nil {
			_ = s.remove(markName(chore.dueName()))
		}
	}
	go t.beat(me)
	return t, nil
}

func (w worker) yieldsTo(name string) bool {
	other, ok := parseWorker(name)
	return ok && other.chore == w.chore && name < w.name() && other.lives()
}

// removeUnfinishedFiles removes what killed agents were writing. A pack is too large to be left for an hour.
// If it hits a living writer's file after all, that writer fails and loses nothing.
func (s *Store) removeUnfinishedFiles(marks []string, before time.Time) {
	packs, _ := s.list(packsFolder, "")
	for folder, names := range map[string][]string{marksFolder: marks, packsFolder: packs} {
		for _, file := range s.filesAmong(folder, names, isTemporary) {
			if file.Modified.Before(before) {
				_ = file.Remove()
			}
		}
	}
}

func (s *Store) readCheckpoint(name string) []byte {
	r, _, err := s.open(markName(name), 0, 0)
	if err != nil {
		return nil
	}
	defer r.Close()
	data, _ := io.ReadAll(io.LimitReader(r, maxCheckpointSize))
	if end := len(data) - 8; end >= 0 && binary.LittleEndian.Uint64(data[end:]) == xxhash.Sum64(data[:end]) {
		return data[:end]
	}
	return nil
}

func (t *Task) beat(shown worker) {
	for ticks := time.Tick(choreBeat); ; {
		select {
		case <-t.stop:
			_ = t.store.remove(markName(shown.name()))
			close(t.stop)
			return
		case <-ticks:
		}
		next := shown
		if next.beat = time.Now().UnixNano(); time.Duration(next.beat-next.began) > longestTurn {
			continue
		}
		if t.store.backend.Mark(background, markName(next.name()), markName(shown.name())) == nil {
			shown = next
		}
	}
}

// Save writes a checkpoint, from which the next agent goes on if this one is killed. A failure only costs that.
func (t *Task) Save(checkpoint []byte) {
	id := entry.NewID()
	if len(t.checkpoints) > 0 {
		id = max(id, slices.Max(t.checkpoints)+1)
	}
	data := binary.LittleEndian.AppendUint64(slices.Clip(checkpoint), xxhash.Sum64(checkpoint))
	if t.store.save(markName(t.worker.chore.todoName(id)), data) == nil {
		t.removeCheckpoints()
		t.checkpoints = []entry.ID{id}
	}
}

func (t *Task) removeCheckpoints() {
	for _, id := range t.checkpoints {
		_ = t.store.remove(markName(t.worker.chore.todoName(id)))
	}
}

// End finishes the chore. Call it after a failure too, or every later agent would repeat that failure.
func (t *Task) End() {
	t.removeCheckpoints()
	t.stop <- struct{}{}
	<-t.stop
	_, _ = t.store.listMarks() // for WasDue
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
