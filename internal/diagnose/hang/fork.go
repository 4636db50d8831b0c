package hang

import (
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	handlerDepth = 16 << 10 // bytes of stack between fork and a wait in one of its handlers
	forkPrologue = 256      // bytes of fork's code that hold its first call
)

// stuckInFork recognises a thread that waits, inside one of fork's prepare handlers, for threads that are stuck too.
func stuckInFork(s *subject) (Hang, bool) {
	for _, thread := range s.threads {
		if !thread.WaitsForever() {
			continue
		}
		blockers, stuck := s.blockers(thread)
		if !stuck || !s.open() {
			continue
		}
		if calls, inside := s.callsUnderFork(thread); inside {
			mark, still := s.standstill(blockers)
			hang, asleep := s.hang(ForkHandlers, thread, s.handlerLibraries(calls))
			hang.mark += mark
			return hang, still && asleep
		}
	}
	return Hang{}, false
}

// callsUnderFork returns the code on a thread's stack, up to the call with which fork runs its handlers.
//
// A stack holds leftovers of earlier calls, so just any address inside fork proves nothing. But fork's
// first call is the one that runs the handlers, and its later calls overwrite that return address.
func (s *subject) callsUnderFork(thread proc.Thread) ([]uint64, bool) {
	fork := s.memory.Symbol("fork", isLibc)
	inHandlers := firstReturn(runtime.GOARCH, s.memory.Read(fork, forkPrologue), fork, s.memory.At(fork))
	calls := s.memory.CodeOnStack(thread, handlerDepth)
	depth := slices.Index(calls, inHandlers)
	return calls[:max(0, depth)], fork != 0 && depth >= 0
}

// firstReturn finds the return address of the first call that a function makes within its own library.
func firstReturn(arch string, code []byte, start uint64, library proc.Mapping) uint64 {
	for i := range max(0, len(code)-4) {
		var next, target uint64
		word := binary.LittleEndian.Uint32
		switch here := start + uint64(i); {
		case arch == "amd64" && code[i] == 0xe8:
			next = here + 5
			target = next + uint64(int32(word(code[i+1:])))
		case arch == "arm64" && i%4 == 0 && word(code[i:])>>26 == 0b100101:
			next = here + 4
			target = here + uint64(int32(word(code[i:])<<6)>>4)
		default:
			continue
		}
		if library.Start <= target && target < library.End {
			return next
		}
	}
	return 0
}

// handlerLibraries names the waiting handler's owner, the outermost code under fork, and then the
// threading runtimes that are loaded: one of them usually holds the lock.
func (s *subject) handlerLibraries(calls []uint64) []string {
	var names []string
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, address := range slices.Backward(calls) {
		mapping := s.memory.At(address)
		if name := mapping.Library(); mapping.Path != "" && !isLibc(name) && !hasPrefix(name, "ld-", "[") {
			add(name)
			break
		}
	}
	for _, mapping := range s.memory.Mappings {
		if name := mapping.Library(); hasPrefix(name, "tbbpool.", "libtbb.", "libtbb-", "libmkl_rt", "libiomp", "libomp", "libgomp") {
			add(name)
		}
	}
	return names
}

func isLibc(name string) bool { return hasPrefix(name, "libc.so", "libc-2.") }
