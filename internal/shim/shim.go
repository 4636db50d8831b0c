// Package shim builds and finds the library that is preloaded to follow PoCL's cache.
package shim

import (
	"bytes"
	"context"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/assets"
	"github.com/jitonce/jitonce/internal/node/host"
)

//go:embed c/*.c c/*.h
var sources embed.FS

const (
	library    = "libjitonce-shim.so"
	buildLimit = time.Minute
)

// Name is the shim's directory, for this source and an architecture as Go spells it.
func Name(architecture string) string {
	hash := xxhash.New()
	files, _ := sources.ReadDir("c") // embedded files cannot fail
	for _, file := range files {
		text, _ := sources.ReadFile("c/" + file.Name())
		_, _ = hash.Write(text)
	}
	return fmt.Sprintf("jitonce-shim-%s-%016x", architecture, hash.Sum64())
}

// Ensure returns the library's path, building it if no package has shipped it and no earlier run has.
func Ensure(scratch string) (string, error) {
	asset := assets.Asset{Name: Name(runtime.GOARCH), Forbidden: ": \t\n$", Whole: isLoadable}
	unlock := func() {}
	asset.Fill = func(dir string) error {
		if filesystem, err := host.FilesystemOf(dir); err == nil && filesystem.NoExec {
			return fmt.Errorf("%s is mounted noexec", filepath.Dir(dir))
		}
		// The ranks of a first job all arrive here; those of one node copy the first one's work.
		unlock()
		unlock = lock(filepath.Join(scratch, "shim.lock"))
		if built := filepath.Join(filepath.Dir(dir), asset.Name); isLoadable(built) {
			return os.CopyFS(dir, os.DirFS(built))
		}
		ctx, cancel := context.WithTimeout(context.Background(), buildLimit)
		defer cancel()
		return Build(ctx, dir, findCompiler())
	}
	dir, err := asset.Ensure(scratch)
	unlock()
	return filepath.Join(dir, library), err
}

func lock(path string) (unlock func()) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return func() {}
	}
	for deadline := time.Now().Add(buildLimit / 4); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
	}
	return func() { file.Close() }
}

// findCompiler tries cc late: on a Cray it is a wrapper that would link MPI into every process.
func findCompiler() []string {
	for _, name := range []string{"gcc", "clang", "cc", os.Getenv("CC")} {
		if path, err := exec.LookPath(name); err == nil {
			return []string{path}
		}
	}
	return nil
}

// Build writes the library into dir. The compiler is a command with any flags of its own.
func Build(ctx context.Context, dir string, compiler []string) error {
	if len(compiler) == 0 {
		return errors.New("there is no C compiler on PATH")
	}
	defer os.RemoveAll(filepath.Join(dir, "c"))
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, compiler[0], compiler[1:]...)
	command.Args = append(command.Args, "-std=gnu99", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-O1", "-fPIC", "-shared", "-s",
		"-fvisibility=hidden", "-fno-delete-null-pointer-checks", "c/shim.c", "c/agent.c", "-o", library)
	command.Dir, command.WaitDelay = dir, time.Second
	if said, err := command.CombinedOutput(); err != nil {
		first, _, _ := bytes.Cut(said, []byte("\n"))
		return fmt.Errorf("the C compiler %s failed with %w: %s", compiler[0], err, first)
	}
	if !isWhole(dir) {
		return fmt.Errorf("the C compiler %s wrote no library", compiler[0])
	}
	return nil
}

func isLoadable(dir string) bool {
	filesystem, err := host.FilesystemOf(dir)
	return err == nil && !filesystem.NoExec && isWhole(dir)
}

// isWhole checks that the file reaches the end of its section headers. One cut short would crash every process.
func isWhole(dir string) bool {
	file, err := os.Open(filepath.Join(dir, library))
	if err != nil {
		return false
	}
	defer file.Close()
	var header [64]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:4]) != "\x7fELF" {
		return false
	}
	order := binary.NativeEndian
	end := int64(order.Uint64(header[40:])) + int64(order.Uint16(header[58:]))*int64(order.Uint16(header[60:]))
	_, err = file.ReadAt(header[:1], end-1)
	return err == nil
}
