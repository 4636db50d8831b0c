package foreign

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
)

// checkNative checks a file that lies where PoCL, PyCUDA, Bohrium or pytools keeps one.
func (s *scan) checkNative(path string) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	kernelDir := filepath.Dir(dir)
	switch {
	case name == "program.bc" && isPoclProgram(dir):
		s.check("pocl", path, verifyBitcode)
	case name == filepath.Base(kernelDir)+".so" && isPoclProgram(filepath.Dir(kernelDir)):
		s.check("pocl", path, verifyELF)
	case strings.HasSuffix(name, ".cubin") && filepath.Base(dir) == "compiler-cache-v1":
		s.check("pycuda", path, verifyELF)
	case isBohriumKernel(name):
		s.check("bohrium", path, verifyELF)
	case strings.HasPrefix(name, "pdict-") && strings.HasSuffix(name, ".sqlite") && !inUse(path):
		s.check("pytools", path, verifySQLite)
	}
}

// isPoclProgram recognises a digest in the letters A to P, split into two directories.
func isPoclProgram(dir string) bool {
	first, rest := filepath.Base(filepath.Dir(dir)), filepath.Base(dir)
	return len(first) == 2 && len(rest) > 30 && strings.Trim(first+rest, "ABCDEFGHIJKLMNOP") == ""
}

// isBohriumKernel recognises two 64-bit digests in hex.
func isBohriumKernel(name string) bool {
	stem, isLibrary := strings.CutSuffix(name, ".so")
	first, second, _ := strings.Cut(stem, "_")
	return isLibrary && len(first) == 16 && len(second) == 16 && strings.Trim(first+second, "0123456789abcdef") == ""
}

// inUse reports whether SQLite has a journal, from which it completes the database.
func inUse(database string) bool {
	for _, suffix := range []string{"-wal", "-journal"} {
		if info, err := os.Lstat(database + suffix); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

// verifyELF checks that the file reaches the end of its section table, which linkers write last.
func verifyELF(data []byte) error {
	var header elf.Header64
	if _, err := binary.Decode(data, binary.LittleEndian, &header); err != nil {
		return errCutShort
	}
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return errGarbled
	}
	if elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil
	}
	sections := header.Shoff + uint64(header.Shnum)*uint64(header.Shentsize)
	segments := header.Phoff + uint64(header.Phnum)*uint64(header.Phentsize)
	if max(sections, segments) > uint64(len(data)) {
		return errCutShort
	}
	return nil
}

// verifyBitcode walks LLVM's top-level blocks, each of which states its length, up to the string table
// that ends a module.
func verifyBitcode(data []byte) error {
	const magic, blockHeader, stringTable = "BC\xc0\xde", 8, 23
	if len(data) < len(magic) {
		return errCutShort
	}
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return errGarbled
	}
	complete := false
	for len(rest) >= blockHeader && rest[0]&3 == 1 {
		size := blockHeader + 4*uint64(binary.LittleEndian.Uint32(rest[4:]))
		if size > uint64(len(rest)) {
			return errCutShort
		}
		complete = complete || binary.LittleEndian.Uint16(rest)>>2&0xff == stringTable
		rest = rest[size:]
	}
	if !complete {
		return errCutShort
	}
	return nil
}

func verifySQLite(data []byte) error {
	const headerSize = 100
	if len(data) == 0 {
		return nil // SQLite takes this for a new database
	}
	if len(data) < headerSize {
		return errCutShort
	}
	if !bytes.HasPrefix(data, []byte("SQLite format 3\x00")) {
		return errGarbled
	}
	pageSize, pages := uint64(binary.BigEndian.Uint16(data[16:])), uint64(binary.BigEndian.Uint32(data[28:]))
	if pageSize == 1 {
		pageSize = 1 << 16
	}
	if pages*pageSize > uint64(len(data)) {
		return errCutShort
	}
	return nil
}
