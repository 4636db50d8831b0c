package pystack

import (
	"encoding/binary"
	"strconv"
	"strings"
)

// layout holds the offsets of the fields that lead from CPython's runtime to a line of source, on 64-bit Linux.
type layout struct {
	minor                                  int
	interpreter                            uint64 // in _PyRuntimeState
	threads                                uint64 // in PyInterpreterState
	nextThread, pthread, frame             uint64 // in PyThreadState
	cframe                                 uint64 // in _PyCFrame, which only 3.11 and 3.12 have
	caller, code, instruction, owner       uint64 // in a frame
	file, name, firstLine, lines, bytecode uint64 // in PyCodeObject
	header                                 uint64 // the size of PyObject
	ascii, compact                         uint64 // the sizes of the two string headers
}

// findLayout returns false for a version whose layout is unknown.
func findLayout(memory Memory, runtime uint64, library string) (layout, bool) {
	if string(memory.Read(runtime, 8)) == "xdebugpy" {
		return publishedLayout(memory, runtime)
	}
	l := layout{minor: minorVersion(memory, library), header: 16, nextThread: 8, ascii: 48, compact: 72}
	switch l.minor {
	case 9, 10:
		l.interpreter, l.threads, l.pthread, l.frame = 32, 8, 176, 24
		l.caller, l.code, l.instruction = 24, 32, 104
		l.file, l.name, l.firstLine, l.lines = 104, 112, 40, 120
		if l.minor == 10 {
			l.instruction = 96
		}
	case 11:
		l.interpreter, l.threads, l.pthread, l.frame, l.cframe = 40, 16, 152, 56, 8
		l.caller, l.code, l.instruction, l.owner = 48, 32, 56, 69
		l.file, l.name, l.firstLine, l.lines, l.bytecode = 112, 120, 72, 136, 184
	case 12:
		l.interpreter, l.threads, l.pthread, l.frame, l.cframe = 40, 72, 136, 56, 0
		l.caller, l.code, l.instruction, l.owner = 8, 0, 56, 70
		l.file, l.name, l.firstLine, l.lines, l.bytecode = 112, 120, 68, 136, 192
		l.ascii, l.compact = 40, 56
	default:
		return l, false
	}
	return l, true
}

// publishedLayout reads _Py_DebugOffsets, whose own layout is fixed within a minor version.
func publishedLayout(memory Memory, runtime uint64) (layout, bool) {
	at := func(offset uint64) uint64 { return memory.Word(runtime + offset) }
	l := layout{minor: int(at(8) >> 16 & 0xff), interpreter: at(40), threads: at(72)}
	switch l.minor {
	case 13:
		l.nextThread, l.frame, l.pthread = at(168), at(184), at(192)
		l.caller, l.code, l.instruction, l.owner = at(232), at(240), at(248), at(264)
		l.file, l.name, l.lines, l.firstLine, l.bytecode = at(280), at(288), at(304), at(312), at(344)
		l.header, l.ascii = at(352), at(560)
	case 14:
		l.nextThread, l.frame, l.pthread = at(192), at(208), at(216)
		l.caller, l.code, l.instruction, l.owner = at(256), at(264), at(272), at(288)
		l.file, l.name, l.lines, l.firstLine, l.bytecode = at(320), at(328), at(344), at(352), at(384)
		l.header, l.ascii = at(400), at(640)
	default:
		return l, false
	}
	l.compact = l.ascii + 16
	return l, true
}

func minorVersion(memory Memory, library string) int {
	if version := memory.Symbol("Py_Version", func(name string) bool { return name == library }); version != 0 {
		return int(binary.NativeEndian.Uint32(memory.Read(version, 4)) >> 16 & 0xff)
	}
	// Before 3.11 only the file's name says: python3.9, libpython3.10.so.1.0.
	_, rest, _ := strings.Cut(library, "python3.")
	digits, _, _ := strings.Cut(rest, ".")
	minor, _ := strconv.Atoi(digits)
	return minor
}
