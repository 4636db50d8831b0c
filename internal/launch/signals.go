package launch

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	signalCount = 65 // as the Go runtime counts them, from 0
	sigIgn      = 1  // SIG_IGN
	word        = 8  // the size of a handler, and of a mask
)

// restoreSignals lets the program inherit what its parent ignored and blocked. It must run on the thread that execs.
//
// The Go runtime replaces the actions and mask that it inherits, and has no API for what they were, so this reads
// the runtime's own record. In a stripped binary it cannot, and only SIGHUP and SIGINT stay ignored.
func restoreSignals() {
	record := readOwnVariables(map[string]uint64{"runtime.fwdSig": signalCount * word, "runtime.initSigmask": word})
	action := struct{ handler, flags, restorer, mask uintptr }{handler: sigIgn}
	for handlers, number := record["runtime.fwdSig"], 1; number*word < len(handlers); number++ {
		if binary.NativeEndian.Uint64(handlers[number*word:]) == sigIgn {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&action)), 0, word, 0, 0)
		}
	}
	if mask := record["runtime.initSigmask"]; mask != nil {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{binary.NativeEndian.Uint64(mask)}}, nil)
	}
}

// readOwnVariables returns the bytes of those of this program's variables that have the names and sizes given.
func readOwnVariables(sizes map[string]uint64) map[string][]byte {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil
	}
	defer self.Close()
	program, err := elf.NewFile(self)
	if err != nil || program.Type != elf.ET_EXEC {
		return nil
	}
	symbols, names := mapSection(self, program.Section(".symtab")), mapSection(self, program.Section(".strtab"))
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()

	found, order, wanted := map[string][]byte{}, program.ByteOrder, slices.Collect(maps.Values(sizes))
	// The table lists variables after functions, so a search from its end is short.
	for end := len(symbols); end >= elf.Sym64Size && len(found) < len(sizes); end -= elf.Sym64Size {
		symbol := symbols[end-elf.Sym64Size : end]
		size := order.Uint64(symbol[16:])
		if elf.ST_TYPE(symbol[4]) != elf.STT_OBJECT || !slices.Contains(wanted, size) {
			continue
		}
		name, _, _ := bytes.Cut(names[min(int(order.Uint32(symbol)), len(names)):], []byte{0})
		if sizes[string(name)] == size {
			value := make([]byte, size)
			if _, err := memory.ReadAt(value, int64(order.Uint64(symbol[8:]))); err == nil {
				found[string(name)] = value
			}
		}
	}
	return found
}

// mapSection is used because elf.File.Symbols would copy every name in the binary, in every rank.
// The exec that follows unmaps the section.
func mapSection(file *os.File, section *elf.Section) []byte {
	if section == nil {
		return nil
	}
	skip := int(section.Offset) % os.Getpagesize()
	start := int64(section.Offset) - int64(skip)
	data, err := unix.Mmap(int(file.Fd()), start, skip+int(section.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	return data[skip:]
}
