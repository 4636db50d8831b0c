package hang

import (
	"slices"

	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	wholeStack = 8 << 20   // the usual limit on a stack's size
	gompLock   = 1<<32 - 1 // the futex value of a wait for an OpenMP lock, which any thread may hold
)

// orphanedTeam recognises a forked child that waits in GNU OpenMP for threads that only its parent has.
func orphanedTeam(s *subject) (Hang, bool) {
	main := s.threads[0]
	if !s.Forked() || !s.waitsForTeam(main) {
		return Hang{}, false
	}
	// The child may have started a team of its own, whose slowest member the others wait for.
	var team []proc.Thread
	for _, thread := range s.threads[1:] {
		if s.waitsForTeam(thread) {
			team = append(team, thread)
		} else if s.mayBeInTeam(thread) {
			return Hang{}, false
		}
	}
	hang, ok := s.hang(OpenMPChild, main, []string{s.memory.At(main.PC).Library()})
	hang.mark += frozen(team...)
	return hang, ok
}

func (s *subject) waitsForTeam(thread proc.Thread) bool {
	return thread.WaitsForever() && uint32(thread.Args[2]) != gompLock && s.open() && s.inGomp(thread.PC)
}

// mayBeInTeam is false only for a thread whose whole stack is free of OpenMP.
func (s *subject) mayBeInTeam(thread proc.Thread) bool {
	return !thread.Blocked || thread.StackTop()-thread.SP > wholeStack ||
		slices.ContainsFunc(s.memory.CodeOnStack(thread, wholeStack), s.inGomp)
}

// inGomp accepts the copies that wheels carry too, such as libgomp-a34b3233.so.1.
func (s *subject) inGomp(address uint64) bool {
	return hasPrefix(s.memory.At(address).Library(), "libgomp")
}
