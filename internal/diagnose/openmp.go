package diagnose

import (
	"slices"

	"github.com/jitonce/jitonce/internal/diagnose/proc"
)

// wholeStack is the usual limit on a stack's size.
const wholeStack = 8 << 20

// orphanedTeam recognises a forked child that waits in GNU OpenMP for threads that only its parent has.
func orphanedTeam(s *subject) (Hang, bool) {
	main := s.threads[0]
	if !s.Forked() || !main.WaitsForever() || !s.open() || !s.inGomp(main.PC) {
		return Hang{}, false
	}
	// The child may have started a team of its own, whose slowest member the others wait for.
	team := []proc.Thread{main}
	for _, thread := range s.threads[1:] {
		switch {
		case thread.WaitsForever() && s.inGomp(thread.PC):
			team = append(team, thread)
		case !thread.Blocked || slices.ContainsFunc(s.memory.CodeOnStack(thread, wholeStack), s.inGomp):
			return Hang{}, false
		}
	}
	hang, ok := s.hang(OpenMPChild, main, []string{s.memory.At(main.PC).Library()})
	hang.mark += frozen(team[1:]...)
	return hang, ok
}

// inGomp accepts the copies that wheels carry too, such as libgomp-a34b3233.so.1.
func (s *subject) inGomp(address uint64) bool {
	return hasPrefix(s.memory.At(address).Library(), "libgomp")
}
