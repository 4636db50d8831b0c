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
func stuckInFork(p *process) (Hang, bool) {
	for _, thread := range p.threads {
		if !thread.WaitsForever() {
			continue
		}
		blockers, stuck := p.blockers(thread)
		if !stuck || !p.open() {
			continue
		}
		if calls, inside := p.callsUnderFork(thread); inside {
			fingerprint, still := p.progressOf(blockers)
			hang, asleep := p.hang(ForkHandlers, thread, p.handlerLibraries(calls))
			hang.fingerprint += fingerprint
			return hang, still && asleep
		}
	}
	return Hang{}, false
}

// callsUnderFork returns the code on a thread's stack, up to the call with which fork runs its handlers.
//
// A stack holds leftovers of earlier calls, so just any address inside fork proves nothing. But fork's
// first call is the one that runs the handlers, and its later calls overwrite that return address.
func (p *process) callsUnderFork(thread proc.Thread) ([]uint64, bool) {
	fork := p.memory.Symbol("fork", isLibc)
	inHandlers := firstReturn(runtime.GOARCH, p.memory.Read(fork, forkPrologue), fork, p.memory.At(fork))
	calls := p.memory.CodeOnStack(thread, handlerDepth)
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

// handlerLibraries first names the library whose handler waits, which is the first that fork called. It then names
// the threading runtimes that are loaded, since one of them usually holds the lock.
func (p *process) handlerLibraries(calls []uint64) []string {
	var names []string
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, address := range slices.Backward(calls) {
		mapping := p.memory.At(address)
		if name := mapping.Library(); mapping.Path != "" && !isLibc(name) && !hasPrefix(name, "ld-", "[") {
			add(name)
			break
		}
	}
	for _, mapping := range p.memory.Mappings {
		if name := mapping.Library(); hasPrefix(name, "tbbpool.", "libtbb.", "libtbb-", "libmkl_rt", "libiomp", "libomp", "libgomp") {
			add(name)
		}
	}
	return names
}

func isLibc(name string) bool { return hasPrefix(name, "libc.so", "libc-2.") }
