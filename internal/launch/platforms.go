package launch

import (
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// On x86-64 a job can also start 32-bit programs, whose loader prints an error for a 64-bit preload.
// So LD_PRELOAD names DIR/$PLATFORM/LIBRARY. glibc's loader replaces $PLATFORM with one of the names below, and each
// has a folder: with a copy of the library for 64 bits, and with an empty library for 32.
// musl's loader replaces nothing, finds no such file, and passes over it in silence.
var platforms64, platforms32 = []string{"x86_64", "haswell", "xeon_phi"}, []string{"i686"}

// byPlatform returns the path to preload for a library that has its platformFiles.
func byPlatform(library string) string {
	const atPlatform = 15 // Some emulators and sandboxes name no platform, and the loader could then replace nothing.
	vector, _ := unix.Auxv()
	isNamed := slices.ContainsFunc(vector, func(pair [2]uintptr) bool { return pair[0] == atPlatform })
	if runtime.GOARCH != "amd64" || !isNamed {
		return library
	}
	return inFolder(library, "$PLATFORM")
}

func inFolder(library, folder string) string {
	return filepath.Join(filepath.Dir(library), folder, filepath.Base(library))
}

// platformFiles returns the files that belong beside a library with this content, which must be a whole ELF file.
func platformFiles(library string, content []byte) map[string][]byte {
	files := map[string][]byte{}
	if elf.Machine(binary.LittleEndian.Uint16(content[18:])) == elf.EM_X86_64 {
		for _, name := range platforms64 {
			files[inFolder(library, name)] = content
		}
		for _, name := range platforms32 {
			files[inFolder(library, name)] = emptyLibrary32()
		}
	}
	return files
}

// emptyLibrary32 returns the least that glibc loads as an i386 library. A compiler for 32 bits is seldom installed.
func emptyLibrary32() []byte {
	var file struct {
		header   elf.Header32
		segments [3]elf.Prog32
		dynamic  [3]elf.Dyn32
		nothing  elf.Sym32 // serves as the table of symbols and as that of their names
	}
	const readWrite = uint32(elf.PF_R | elf.PF_W)
	size, nothing := uint32(unsafe.Sizeof(file)), uint32(unsafe.Offsetof(file.nothing))
	dynamic, length := uint32(unsafe.Offsetof(file.dynamic)), uint32(unsafe.Sizeof(file.dynamic))
	file.header = elf.Header32{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS32), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_386), Version: uint32(elf.EV_CURRENT),
		Ehsize: uint16(unsafe.Sizeof(file.header)), Phoff: uint32(unsafe.Offsetof(file.segments)),
		Phentsize: uint16(unsafe.Sizeof(file.segments[0])), Phnum: uint16(len(file.segments)),
	}
	file.segments = [3]elf.Prog32{
		{Type: uint32(elf.PT_LOAD), Flags: readWrite, Filesz: size, Memsz: size, Align: 4096},
		{Type: uint32(elf.PT_DYNAMIC), Flags: readWrite, Off: dynamic, Vaddr: dynamic, Filesz: length, Memsz: length},
		{Type: uint32(elf.PT_GNU_STACK), Flags: readWrite}, // Without it the loader makes the stack executable.
	}
	file.dynamic = [3]elf.Dyn32{{Tag: int32(elf.DT_STRTAB), Val: nothing}, {Tag: int32(elf.DT_SYMTAB), Val: nothing}}
	content, _ := binary.Append(nil, binary.LittleEndian, file)
	return content
}
