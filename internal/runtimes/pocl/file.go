package pocl

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	bitcodeName = "program.bc"
	logName     = "build.log"
	// unpackedName marks a program that came from a binary of the user's, and not from PoCL's compiler.
	unpackedName = "unpacked"
)

// A File is one compile's result: XX/HASH/program.bc, PTX beside it, or XX/HASH/KERNEL/SHAPE/FILE.
type File struct {
	Path    string
	program string // its program's directory
	within  string // its path in that directory
}

// Recognise reports whether a path is that of a result. PoCL keeps other things too, such as temporary files.
func Recognise(path string) (File, bool) {
	words := strings.Split(path, "/")
	name := words[len(words)-1]
	depth := 3
	if name == bitcodeName || strings.HasPrefix(name, bitcodeName+".") && strings.HasSuffix(name, ".ptx") {
		depth = 1
	} else if !isKernelFile(name) {
		return File{}, false
	}
	end := len(words) - depth
	if end < 3 || !isHash(words[end-2], words[end-1]) || slices.Contains(words[end:], "..") {
		return File{}, false
	}
	return File{path, strings.Join(words[:end], "/"), strings.Join(words[end:], "/")}, true
}

func isKernelFile(name string) bool {
	return name == "parallel.bc" || slices.Contains([]string{".so", ".o", ".ptx"}, filepath.Ext(name))
}

// isHash is true of PoCL's spelling of a SHA-1, in which a slash replaces the third letter.
func isHash(first, rest string) bool {
	return len(first) == 2 && len(rest) == 37 && strings.Trim(first+rest, "ABCDEFGHIJKLMNOP") == ""
}

// Key is PoCL's own hash, with what the hash leaves out. The shim's fields say what that is in its process.
// The cache adds the CPU's features. It fails if a file that the key must cover cannot be read.
func (f File) Key(fields map[string]string) (entry.Key, error) {
	hash := strings.Replace(f.program[len(f.program)-40:], "/", "", 1)
	key := entry.Key{Runtime: "pocl", Name: f.within, Parts: map[string]string{"program": hash, "file": f.within}}
	if f.IsBitcode() {
		key.Name = hash[:8] + "/" + bitcodeName
	}
	if err := f.addCUDAParts(key.Parts, fields["driver"], fields["libdevice"]); err != nil {
		return key, err
	}
	for name, value := range fields {
		if shapesCode(name) {
			key.Parts["$"+name] = value
		}
	}
	if f.isUnpacked() { // A program binary brings its own hash, which need not match its bitcode.
		bitcode, _ := os.ReadFile(filepath.Join(f.program, bitcodeName))
		sum := sha256.Sum256(bitcode)
		key.Parts["bitcode"] = hex.EncodeToString(sum[:])
	}
	return key, nil
}

// shapesCode reports whether a variable can change PoCL's output. One that we do not know is taken to.
func shapesCode(variable string) bool {
	name, isPoCLs := strings.CutPrefix(variable, "POCL_")
	return isPoCLs && !slices.ContainsFunc([]string{
		"CACHE", "KERNEL_CACHE", "DEBUG", "TRAC", "DUMP_", "AFFINITY", "DEVICES", "MEMORY_LIMIT", "STARTUP_DELAY",
		"MAX_PTHREAD_COUNT", "PTHREAD_M", "CPU_MAX_CU_COUNT", "CPU_MIN_CU_COUNT", "MAX_COMPUTE_UNITS", "TBB_", "REMOTE",
		"SIGUSR2_HANDLER", "ENABLE_UNINIT", "LEAVE_", "BINARY_SPECIALIZE_WG", "CUDA_DISABLE_QUEUE_THREADS",
	}, func(harmless string) bool { return strings.HasPrefix(name, harmless) })
}

// IsBitcode is true of a program's first result, from which its kernels are made.
func (f File) IsBitcode() bool { return f.within == bitcodeName }

// Exists reports whether the file is in place.
func (f File) Exists() bool { return exists(f.Path) }

// IsOtherFormOf is true of two files that each hold one specialisation of a kernel: its bitcode, object or library.
// Before PoCL compiles one, it may look for the others. The CUDA back end of 1.8 to 4.0 asks for the bitcode, and then
// for a library that it never makes. PTX is not among them, since it is a compile of its own.
func (f File) IsOtherFormOf(other File) bool {
	return filepath.Dir(f.Path) == filepath.Dir(other.Path) && !f.isPTX() && !other.isPTX()
}

func (f File) isPTX() bool { return filepath.Ext(f.within) == ".ptx" }

// MarkUnpacked records that PoCL is writing this file from a program binary.
func (f File) MarkUnpacked() { _ = os.WriteFile(filepath.Join(f.program, unpackedName), nil, 0o600) }

func (f File) isUnpacked() bool { return exists(filepath.Join(f.program, unpackedName)) }

// CanBeCompiled is false for the kernels of a binary without bitcode, whose misses no compile follows.
func (f File) CanBeCompiled() bool {
	return f.IsBitcode() || exists(filepath.Join(f.program, bitcodeName))
}

// HasFailed reads the build log, in which errors come first.
func (f File) HasFailed() bool {
	log := f.log()
	return bytes.HasPrefix(log, []byte("error: ")) || bytes.Contains(log, []byte("Error(s) while linking"))
}

func (f File) log() []byte {
	if !f.IsBitcode() {
		return nil
	}
	log, _ := os.ReadFile(filepath.Join(f.program, logName))
	return log
}

// Pack returns the entry for the finished file: the length of its build log, the log, then the file.
func (f File) Pack() ([]byte, error) {
	content, err := os.ReadFile(f.Path)
	if err == nil && len(content) == 0 {
		err = errors.New("PoCL wrote an empty file")
	}
	log := f.log()
	return slices.Concat(binary.LittleEndian.AppendUint32(nil, uint32(len(log))), log, content), err
}

// Unpack puts an entry of this size where PoCL looks for it.
func (f File) Unpack(packed io.Reader, size int64) error {
	var length [4]byte
	_, err := io.ReadFull(packed, length[:])
	logSize := int64(binary.LittleEndian.Uint32(length[:]))
	if err != nil || logSize >= size-4 {
		return entry.ErrDamaged
	}
	if logSize > 0 {
		if err := f.write(filepath.Join(f.program, logName), io.LimitReader(packed, logSize)); err != nil {
			return err
		}
	}
	return f.write(f.Path, packed)
}

// write makes a file appear whole, or not at all.
func (f File) write(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The temporary file is not beside the final one, since PoCL packs all of a kernel's directory into a program binary.
	incoming, err := os.CreateTemp(f.program, "incoming-")
	if err != nil {
		return err
	}
	_, err = io.Copy(incoming, content)
	if err = errors.Join(err, incoming.Close()); err == nil {
		err = os.Rename(incoming.Name(), path)
	}
	if err != nil {
		_ = os.Remove(incoming.Name())
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
