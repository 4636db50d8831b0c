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
func (s *subject) blockers(waiter proc.Thread) ([]proc.Thread, bool) {
	chain := []proc.Thread{waiter}
	for i := 0; i < len(chain); i++ {
		if !chain[i].WaitsForever() {
			continue
		}
		wakers := s.threads
		if holder, known := s.holder(chain[i]); known {
			wakers = []proc.Thread{holder}
		} else if !chain[i].WaitIsPrivate() {
			return nil, false
		}
		for _, waker := range wakers {
			if !waker.WaitsForever() && !s.maySpin(waker) {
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
func (s *subject) holder(waiter proc.Thread) (proc.Thread, bool) {
	address, tid := waiter.Args[0], int(uint32(waiter.Args[2]))
	if tid == contendedMutex && s.open() {
		tid = int(uint32(s.memory.Word(address + mutexOwner)))
	}
	i := slices.IndexFunc(s.threads, func(t proc.Thread) bool { return t.TID == tid })
	if i < 0 {
		return proc.Thread{}, false
	}
	return s.threads[i], true
}

// maySpin reports whether a thread runs, or naps for under a second as a polling loop does.
// The main thread gets the benefit of the doubt, since its stack is not where `standstill` looks.
func (s *subject) maySpin(thread proc.Thread) bool {
	if thread.TID == s.PID {
		return false
	}
	duration, naps := thread.Nap()
	return thread.Running || (naps && s.open() && s.memory.Word(duration) == 0)
}

// standstill returns a mark that changes when any of the blockers makes progress. Spinning and computing
// use a CPU alike, but only computing keeps changing the thread's stack.
func (s *subject) standstill(blockers []proc.Thread) (string, bool) {
	var mark strings.Builder
	for _, thread := range blockers {
		if thread.WaitsForever() {
			wait, asleep := thread.Mark()
			if !asleep {
				return "", false
			}
			fmt.Fprintln(&mark, wait)
			continue
		}
		top := thread.StackTop()
		stack := s.memory.At(top)
		if stack.End == 0 {
			return "", false
		}
		start := max(stack.Start, top-stackInUse)
		fmt.Fprintln(&mark, thread.TID, xxhash.Sum64(s.memory.Read(start, int(top-start))))
	}
	return mark.String(), true
}
