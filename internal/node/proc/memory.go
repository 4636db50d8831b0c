package proc

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mapping is one range of a process's addresses.
type Mapping struct {
	Start, End, Offset uint64
	Executable         bool
	Path               string
	file               string // device and inode
}

// Library is the name of the mapped file.
func (m Mapping) Library() string { return filepath.Base(m.Path) }

// Memory reads a process's address space.
type Memory struct {
	Mappings []Mapping
	pid      int
	file     *os.File
}

// Memory opens the process's address space, which takes the right to trace it.
func (id ID) Memory() (*Memory, error) {
	maps, err := os.ReadFile(path(id.PID, "maps"))
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path(id.PID, "mem"))
	if err != nil {
		return nil, err
	}
	return &Memory{Mappings: parseMaps(string(maps)), pid: id.PID, file: file}, nil
}

// Close releases the address space.
func (m *Memory) Close() { _ = m.file.Close() }

// Read returns the bytes at an address, with zeros for those that cannot be read.
func (m *Memory) Read(address uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = m.file.ReadAt(data, int64(address))
	return data
}

// Word returns the 64 bits at an address, or zero.
func (m *Memory) Word(address uint64) uint64 {
	return binary.NativeEndian.Uint64(m.Read(address, 8))
}

// At returns the mapping that holds an address, or the zero Mapping.
func (m *Memory) At(address uint64) Mapping {
	i, _ := slices.BinarySearchFunc(m.Mappings, address, func(mapping Mapping, address uint64) int {
		if mapping.End <= address {
			return -1
		}
		return 1
	})
	if i < len(m.Mappings) && m.Mappings[i].Start <= address {
		return m.Mappings[i]
	}
	return Mapping{}
}

// CodeOnStack returns where a blocked thread is, then the words of its stack that point into code,
// innermost first. They include every return address within depth bytes, and leftovers of earlier calls.
func (m *Memory) CodeOnStack(thread Thread, depth uint64) []uint64 {
	found := []uint64{thread.PC}
	stack := m.At(thread.SP)
	if stack.End == 0 {
		return found
	}
	for word := range slices.Chunk(m.Read(thread.SP, int(min(stack.End-thread.SP, depth)&^7)), 8) {
		if address := binary.NativeEndian.Uint64(word); m.At(address).Executable {
			found = append(found, address)
		}
	}
	return found
}

// Symbol returns the address of an exported symbol, from the first file that `within` accepts and that has it.
func (m *Memory) Symbol(name string, within func(library string) bool) uint64 {
	for _, mapping := range m.Mappings {
		if mapping.Offset == 0 && filepath.IsAbs(mapping.Path) && within(mapping.Library()) {
			if offset := m.symbolOffset(mapping, name); offset != 0 {
				return mapping.Start + offset
			}
		}
	}
	return 0
}

// Program is the name of the process's executable file.
func (m *Memory) Program() string {
	target, _ := os.Readlink(path(m.pid, "exe"))
	return filepath.Base(target)
}

// symbolOffsets caches lookups. A node's processes map the same few files, often from a shared filesystem.
var symbolOffsets sync.Map

func (m *Memory) symbolOffset(mapping Mapping, name string) uint64 {
	key := [3]string{mapping.file, mapping.Path, name}
	if offset, ok := symbolOffsets.Load(key); ok {
		return offset.(uint64)
	}
	file, err := elf.Open(path(m.pid, "root") + mapping.Path) // the process may be in a container
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	var offset uint64
	symbols, _ := file.DynamicSymbols()
	symbol := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	first := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if symbol >= 0 && first >= 0 {
		offset = symbols[symbol].Value - (file.Progs[first].Vaddr - file.Progs[first].Off)
	}
	symbolOffsets.Store(key, offset)
	return offset
}

func parseMaps(text string) []Mapping {
	var mappings []Mapping
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 5 {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		mapping := Mapping{Executable: strings.Contains(fields[1], "x"), file: fields[3] + " " + fields[4]}
		mapping.Start, _ = strconv.ParseUint(start, 16, 64)
		mapping.End, _ = strconv.ParseUint(end, 16, 64)
		mapping.Offset, _ = strconv.ParseUint(fields[2], 16, 64)
		if len(fields) == 6 {
			mapping.Path = strings.TrimLeft(fields[5], " ")
		}
		mappings = append(mappings, mapping)
	}
	return mappings
}
