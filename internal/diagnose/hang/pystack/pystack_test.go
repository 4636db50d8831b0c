package pystack

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// Real interpreters are read in tests/diagnose. This is about memory that changes under the reader.
type fakeMemory struct {
	data    []byte
	program string
	budget  *int
}

func (m fakeMemory) Read(address uint64, size int) []byte {
	data := make([]byte, size)
	if *m.budget--; address < uint64(len(m.data)) && *m.budget > 0 {
		copy(data, m.data[address:])
	}
	return data
}

func (m fakeMemory) Word(address uint64) uint64 {
	return binary.NativeEndian.Uint64(m.Read(address, 8))
}
func (m fakeMemory) Program() string { return m.program }

func (m fakeMemory) Symbol(name string, within func(string) bool) uint64 {
	if within(m.program) && name == "_PyRuntime" {
		return 8
	}
	return 0
}

func FuzzRead(f *testing.F) {
	var loop []byte // every pointer leads back to the start
	for range 100 {
		loop = binary.NativeEndian.AppendUint64(loop, 8)
	}
	for _, program := range []string{"python3.9", "python3.10", "python3.11", "python3.12", "pypy"} {
		f.Add(loop, program)
	}
	f.Fuzz(func(t *testing.T, data []byte, program string) {
		budget, steps := 2000, 0
		for _, stack := range Read(fakeMemory{data, program, &budget}) {
			steps += 1 + len(stack.Frames)
		}
		if steps > maxFrames || (bytes.Equal(data, loop) && steps > 2) {
			t.Fatalf("%d steps: the walk went round a loop", steps)
		}
	})
}
