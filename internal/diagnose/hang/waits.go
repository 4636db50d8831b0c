package hang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	contendedMutex = 2       // glibc's futex value while a thread waits for a mutex
	mutexOwner     = 8       // the offset of the holder's thread id in pthread_mutex_t
	stackInUse     = 1 << 20 // bytes at the top of a stack, thread-local data included
)

// blockers returns a waiting thread and all those on which its waking depends. It returns false if one of
// them can go on by itself: it sleeps for a set time, does I/O, or may be woken by another process.
func (p *process) blockers(waiter proc.Thread) ([]proc.Thread, bool) {
	chain := []proc.Thread{waiter}
	for i := 0; i < len(chain); i++ {
		if !chain[i].WaitsForever() {
			continue
		}
		wakers := p.threads
		if holder, known := p.holder(chain[i]); known {
			wakers = []proc.Thread{holder}
		} else if !chain[i].WaitIsPrivate() {
			return nil, false
		}
		for _, waker := range wakers {
			if !waker.WaitsForever() && !p.maySpin(waker) {
				return nil, false
			}
			if !slices.ContainsFunc(chain, func(t proc.Thread) bool { return t.TID == waker.TID }) {
				chain = append(chain, waker)
			}
		}
	}
	return chain, true
}

// holder returns the thread that a waiter joins, or that holds the mutex that it wants.
func (p *process) holder(waiter proc.Thread) (proc.Thread, bool) {
	address, tid := waiter.Args[0], int(uint32(waiter.Args[2]))
	if tid == contendedMutex && p.open() {
		tid = int(uint32(p.memory.Word(address + mutexOwner)))
	}
	i := slices.IndexFunc(p.threads, func(t proc.Thread) bool { return t.TID == tid })
	if i < 0 {
		return proc.Thread{}, false
	}
	return p.threads[i], true
}

// maySpin reports whether a thread runs, or naps for under a second as a polling loop does.
// It is false for the main thread, whose stack progressOf cannot find, so that one counts as able to go on.
func (p *process) maySpin(thread proc.Thread) bool {
	if thread.TID == p.PID {
		return false
	}
	duration, naps := thread.Nap()
	return thread.Running || (naps && p.open() && p.memory.Word(duration) == 0)
}

// progressOf returns a fingerprint that changes when any of the blockers makes progress. Spinning and computing
// use a CPU alike, but only computing keeps changing the thread's stack.
func (p *process) progressOf(blockers []proc.Thread) (string, bool) {
	var fingerprint strings.Builder
	for _, thread := range blockers {
		if thread.WaitsForever() {
			wait, asleep := thread.Mark()
			if !asleep {
				return "", false
			}
			fmt.Fprintln(&fingerprint, wait)
			continue
		}
		top := thread.StackTop()
		stack := p.memory.At(top)
		if stack.End == 0 {
			return "", false
		}
		start := max(stack.Start, top-stackInUse)
		fmt.Fprintln(&fingerprint, thread.TID, xxhash.Sum64(p.memory.Read(start, int(top-start))))
	}
	return fingerprint.String(), true
}
