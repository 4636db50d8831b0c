// Package hang recognises three deadlocks that JIT runtimes are known to cause, and explains them.
//
// Look examines processes once, by reading /proc; it never stops or traces them. Each deadlock is a rule in a file
// of its own: fork.go, openmp.go and pool.go. One look cannot tell a deadlock from a wait that is about to end, so
// callers look again later and compare with SameAs. Watcher does that for the agent.
package hang

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/diagnose/hang/pystack"
	"github.com/jitonce/jitonce/internal/node/proc"
)

// Kind is a deadlock that can be recognised.
type Kind string

// The kinds, by the names that `doctor --json` prints.
const (
	ForkHandlers Kind = "fork"
	OpenMPChild  Kind = "openmp"
	DeadWorker   Kind = "pool"
)

// Hang is a process that looked deadlocked. It is one only if it still looks the same later.
type Hang struct {
	Kind      Kind
	Process   proc.Stat
	Libraries []string
	Stack     []pystack.Frame // innermost first
	Deaths    []Death         // of a pool's workers, where a hook saw them
	mark      string          // changes with any progress of the threads involved
}

// SameAs reports whether nothing has moved between two sightings.
func (h Hang) SameAs(other Hang) bool {
	return h.Kind == other.Kind && h.Process.ID == other.Process.ID && h.mark == other.mark
}

// Look examines processes once, and also returns those that it has no right to read.
// For most healthy processes that is one small read a thread. A pool is suspected only where lostWorker allows.
func Look(processes []proc.Stat, lostWorker func(proc.ID) bool) (hangs []Hang, unreadable []proc.Stat) {
	for _, stat := range processes {
		s, err := examine(stat)
		if errors.Is(err, fs.ErrPermission) {
			unreadable = append(unreadable, stat)
		}
		if err != nil {
			continue
		}
		rules := []func(*subject) (Hang, bool){stuckInFork, orphanedTeam}
		if lostWorker(stat.ID) {
			rules = append(rules, abandonedPool)
		}
		for _, rule := range rules {
			if hang, ok := rule(s); ok {
				hangs = append(hangs, hang)
				break
			}
		}
		s.close()
	}
	return hangs, unreadable
}

// subject is a process under examination.
type subject struct {
	proc.Stat
	threads []proc.Thread
	memory  *proc.Memory // nil until open succeeds
}

func examine(stat proc.Stat) (*subject, error) {
	threads, err := stat.ID.Threads()
	return &subject{Stat: stat, threads: threads}, err
}

func (s *subject) open() bool {
	if s.memory == nil {
		s.memory, _ = s.Memory()
	}
	return s.memory != nil
}

func (s *subject) close() {
	if s.memory != nil {
		s.memory.Close()
	}
}

// pythonStacks returns the Python stacks by thread id.
func (s *subject) pythonStacks() map[int][]pystack.Frame {
	stacks := map[int][]pystack.Frame{}
	if !s.open() {
		return stacks
	}
	for _, stack := range pystack.Read(s.memory) {
		stacks[s.threadOf(stack.Pthread)] = stack.Frames
	}
	return stacks
}

// threadOf reads the thread id from glibc's record of a thread, where it has stood since 2.17.
func (s *subject) threadOf(record uint64) int {
	offset := uint64(0xd0)
	if runtime.GOARCH == "amd64" {
		offset = 0x2d0
	}
	return int(uint32(s.memory.Word(record + offset)))
}

// hang describes the deadlock of one thread. It returns false if that thread is not asleep.
func (s *subject) hang(kind Kind, thread proc.Thread, libraries []string) (Hang, bool) {
	mark, asleep := thread.Mark()
	return Hang{Kind: kind, Process: s.Stat, Libraries: libraries, Stack: s.pythonStacks()[thread.TID], mark: mark}, asleep
}

// frozen returns a mark that changes whenever one of the threads wakes.
func frozen(threads ...proc.Thread) string {
	var mark strings.Builder
	for _, thread := range threads {
		fmt.Fprintln(&mark, thread.TID, thread.Wakeups())
	}
	return mark.String()
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
