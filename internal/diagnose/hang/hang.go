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
	Kind        Kind
	Process     proc.Stat
	Libraries   []string
	Stack       []pystack.Frame // innermost first
	Deaths      []Death         // of a pool's workers, where a hook saw them
	fingerprint string          // changes with any progress of the threads involved
}

// SameAs reports whether nothing has moved between two sightings.
func (h Hang) SameAs(other Hang) bool {
	return h.Kind == other.Kind && h.Process.ID == other.Process.ID && h.fingerprint == other.fingerprint
}

// Look examines processes once, and also returns those that it has no right to read.
// A healthy process usually costs one small read for each thread. The pool rule applies only if lostWorker is true.
func Look(processes []proc.Stat, lostWorker func(proc.ID) bool) (hangs []Hang, unreadable []proc.Stat) {
	for _, stat := range processes {
		p, err := examine(stat)
		if errors.Is(err, fs.ErrPermission) {
			unreadable = append(unreadable, stat)
		}
		if err != nil {
			continue
		}
		rules := []func(*process) (Hang, bool){stuckInFork, orphanedTeam}
		if lostWorker(stat.ID) {
			rules = append(rules, abandonedPool)
		}
		for _, rule := range rules {
			if hang, ok := rule(p); ok {
				hangs = append(hangs, hang)
				break
			}
		}
		p.close()
	}
	return hangs, unreadable
}

// process is a process under examination. Its memory is opened only if a rule needs it.
type process struct {
	proc.Stat
	threads []proc.Thread
	memory  *proc.Memory // nil until open succeeds
}

func examine(stat proc.Stat) (*process, error) {
	threads, err := stat.ID.Threads()
	return &process{Stat: stat, threads: threads}, err
}

func (p *process) open() bool {
	if p.memory == nil {
		p.memory, _ = p.Memory()
	}
	return p.memory != nil
}

func (p *process) close() {
	if p.memory != nil {
		p.memory.Close()
	}
}

// pythonStacks returns the Python stacks by thread id.
func (p *process) pythonStacks() map[int][]pystack.Frame {
	stacks := map[int][]pystack.Frame{}
	if !p.open() {
		return stacks
	}
	for _, stack := range pystack.Read(p.memory) {
		stacks[p.threadOf(stack.Pthread)] = stack.Frames
	}
	return stacks
}

// threadOf reads the thread id from glibc's record of a thread, where it has stood since 2.17.
func (p *process) threadOf(record uint64) int {
	offset := uint64(0xd0)
	if runtime.GOARCH == "amd64" {
		offset = 0x2d0
	}
	return int(uint32(p.memory.Word(record + offset)))
}

// hang describes the deadlock of one thread. It returns false if that thread is not asleep.
func (p *process) hang(kind Kind, thread proc.Thread, libraries []string) (Hang, bool) {
	fingerprint, asleep := thread.Mark()
	return Hang{Kind: kind, Process: p.Stat, Libraries: libraries, Stack: p.pythonStacks()[thread.TID], fingerprint: fingerprint}, asleep
}

// wakeupCounts returns a fingerprint that changes whenever one of the threads wakes.
func wakeupCounts(threads ...proc.Thread) string {
	var fingerprint strings.Builder
	for _, thread := range threads {
		fmt.Fprintln(&fingerprint, thread.TID, thread.Wakeups())
	}
	return fingerprint.String()
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
