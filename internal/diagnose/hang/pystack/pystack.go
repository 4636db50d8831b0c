// Package pystack reads the Python stacks of a CPython 3.9 to 3.14 process from its memory.
//
// The process needs no hook, signal handler or descriptor for this, and may hold the GIL.
// It is not stopped either, so only the stack of a blocked thread can be relied on.
package pystack

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Bounds on what is followed, since a running process can be caught halfway through a change.
const (
	maxThreads = 4096
	maxFrames  = 2048
	maxText    = 4096
	maxTable   = 1 << 20
)

// Memory is another process's address space. What cannot be read is zero.
type Memory interface {
	Read(address uint64, size int) []byte
	Word(address uint64) uint64
	Symbol(name string, within func(library string) bool) uint64
	Program() string
}

// Frame is one call. Line is 0 where it is unknown.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}

// Stack is one thread's calls, innermost first.
type Stack struct {
	Pthread uint64 // the address of the C library's record of the thread
	Frames  []Frame
}

// Read returns the stacks of the newest interpreter, or nothing if this is not a Python that it knows.
func Read(memory Memory) []Stack {
	var library string
	program := memory.Program()
	runtime := memory.Symbol("_PyRuntime", func(name string) bool {
		library = name
		return name == program || strings.HasPrefix(name, "libpython3")
	})
	if runtime == 0 {
		return nil
	}
	l, ok := findLayout(memory, runtime, library)
	if !ok {
		return nil
	}
	r := reader{memory, l, visited{}}
	var stacks []Stack
	threads := visited{}
	thread := r.Word(r.Word(runtime+r.interpreter) + r.threads)
	for ; threads.add(thread) && len(stacks) < maxThreads; thread = r.Word(thread + r.nextThread) {
		stacks = append(stacks, Stack{Pthread: r.Word(thread + r.pthread), Frames: r.frames(thread)})
	}
	return stacks
}

type reader struct {
	Memory
	layout
	seenFrames visited
}

// visited ends a list that loops. The bounds alone would let one cost a line table for each of millions of frames.
type visited map[uint64]bool

// add is false at the end of a list.
func (v visited) add(address uint64) bool {
	isNew := address != 0 && !v[address]
	v[address] = true
	return isNew
}

func (r reader) frames(thread uint64) []Frame {
	frame := r.Word(thread + r.frame)
	if r.minor == 11 || r.minor == 12 {
		frame = r.Word(frame + r.cframe)
	}
	var frames []Frame
	for depth := 0; r.seenFrames.add(frame) && depth < maxFrames; depth, frame = depth+1, r.Word(frame+r.caller) {
		const firstInternalOwner = 3 // frames that the interpreter makes for itself
		if r.minor >= 12 && r.Read(frame+r.owner, 1)[0] >= firstInternalOwner {
			continue
		}
		code := r.Word(frame+r.code) &^ 7 // 3.14 tags the pointer
		frames = append(frames, Frame{
			File:     r.text(r.Word(code + r.file)),
			Line:     r.line(frame, code),
			Function: r.text(r.Word(code + r.name)),
		})
	}
	return frames
}

func (r reader) line(frame, code uint64) int {
	first, lines := r.int32(code+r.firstLine), r.Word(code+r.lines)
	table := r.Read(lines+r.header+16, int(min(r.Word(lines+r.header), maxTable)))
	switch r.minor {
	case 9:
		return lineIn39(table, first, r.int32(frame+r.instruction))
	case 10:
		return lineIn310(table, first, 2*r.int32(frame+r.instruction))
	default:
		return lineIn311(table, first, int(r.Word(frame+r.instruction)-code-r.bytecode))
	}
}

func (r reader) int32(address uint64) int {
	return int(int32(binary.NativeEndian.Uint32(r.Read(address, 4))))
}

// text decodes a str, which stores each character in 1, 2 or 4 bytes.
func (r reader) text(object uint64) string {
	length := int(min(r.Word(object+r.header), maxText))
	state := r.int32(object + r.header + 16)
	if r.minor >= 14 && r.header > 16 {
		state >>= 6 // free-threaded builds give the first field a byte of its own
	}
	width, isASCII := state>>2&7, state>>6&1 == 1
	if isASCII {
		return string(r.Read(object+r.ascii, length))
	}
	if width != 1 && width != 2 && width != 4 {
		return ""
	}
	var text []rune
	for unit := range slices.Chunk(r.Read(object+r.compact, length*width), width) {
		var padded [4]byte
		copy(padded[:], unit)
		text = append(text, rune(binary.LittleEndian.Uint32(padded[:])))
	}
	return string(text)
}
