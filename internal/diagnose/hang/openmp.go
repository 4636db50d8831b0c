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
func orphanedTeam(p *process) (Hang, bool) {
	main := p.threads[0]
	if !p.Forked() || !p.waitsForTeam(main) {
		return Hang{}, false
	}
	// The child may have started a team of its own, whose slowest member the others wait for.
	var team []proc.Thread
	for _, thread := range p.threads[1:] {
		if p.waitsForTeam(thread) {
			team = append(team, thread)
		} else if p.mayBeInTeam(thread) {
			return Hang{}, false
		}
	}
	hang, ok := p.hang(OpenMPChild, main, []string{p.memory.At(main.PC).Library()})
	hang.fingerprint += wakeupCounts(team...)
	return hang, ok
}

func (p *process) waitsForTeam(thread proc.Thread) bool {
	return thread.WaitsForever() && uint32(thread.Args[2]) != gompLock && p.open() && p.inGomp(thread.PC)
}

// mayBeInTeam is false only for a thread whose whole stack is free of OpenMP.
func (p *process) mayBeInTeam(thread proc.Thread) bool {
	return !thread.Blocked || thread.StackTop()-thread.SP > wholeStack ||
		slices.ContainsFunc(p.memory.CodeOnStack(thread, wholeStack), p.inGomp)
}

// inGomp accepts the copies that wheels carry too, such as libgomp-a34b3233.so.1.
func (p *process) inGomp(address uint64) bool {
	return hasPrefix(p.memory.At(address).Library(), "libgomp")
}
