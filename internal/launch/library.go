package launch

import (
	"bytes"
	"context"
	"debug/elf"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
)

const buildTimeout = time.Minute

// A Library is C code that is preloaded into a program's processes.
// A package ships it compiled. Otherwise the first run that needs it compiles it.
type Library struct {
	Name    string
	Sources embed.FS // has one folder, called Name
	// NeverInScratch gives the library up rather than put it in scratch. Other nodes lack what is there and a
	// cleaner may remove it, after which the loader prints an error in every process.
	NeverInScratch bool
}

// Folder names the library's directory, for these sources and an architecture as Go spells it.
func (l Library) Folder(architecture string) string {
	digest, _ := describeFiles(l.Sources)
	return fmt.Sprintf("jitonce-%s-%s-%016x", l.Name, architecture, digest)
}

func (l Library) file() string { return "libjitonce-" + l.Name + ".so" }

// Preload adds a library to the program's environment, and returns the directory that holds it.
func (s *Setup) Preload(l Library) (dir string, err error) {
	if dir, err = l.ensure(s.Scratch); err != nil {
		return "", err
	}
	s.Env.Append("LD_PRELOAD", byPlatform(filepath.Join(dir, l.file())), ":")
	// AddressSanitizer refuses to start behind any preload, unless it has this option. Each library gives it as
	// a default too, for jobs that replace the variable. The variable is for programs with defaults of their own.
	if option := "verify_asan_link_order=0"; !strings.HasPrefix(s.Env.Get("ASAN_OPTIONS"), option) {
		s.Env.Prepend("ASAN_OPTIONS", option, ":")
	}
	return dir, nil
}

// ensure returns the library's directory, after compiling it if no package has shipped it and no earlier run has.
func (l Library) ensure(scratch string) (string, error) {
	library := asset{
		name: l.Folder(runtime.GOARCH), forbidden: ": \t\n$", isWhole: l.isLoadable, neverInScratch: l.NeverInScratch,
	}
	var compiler string
	library.canFill = func() (err error) {
		compiler, err = findCompiler()
		return err
	}
	library.fill = func(dir string) error {
		if filesystem, err := host.FilesystemOf(dir); err == nil && filesystem.NoExec {
			return fmt.Errorf("%s is mounted noexec", filepath.Dir(dir))
		}
		ctx, cancel := context.WithTimeout(context.Background(), buildTimeout)
		defer cancel()
		return l.Build(ctx, dir, []string{compiler})
	}
	return library.ensureOnce(l.Name, scratch)
}

// findCompiler tries cc late: on a Cray it is a wrapper that would link MPI into every process.
func findCompiler() (string, error) {
	for _, name := range []string{"gcc", "clang", "cc", os.Getenv("CC")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("there is no C compiler on PATH")
}

// Build writes the library into dir. The compiler is a command with any flags of its own.
func (l Library) Build(ctx context.Context, dir string, compiler []string) error {
	defer os.RemoveAll(filepath.Join(dir, l.Name))
	if err := os.CopyFS(dir, l.Sources); err != nil {
		return err
	}
	sources, _ := fs.Glob(l.Sources, l.Name+"/*.c")
	command := exec.CommandContext(ctx, compiler[0], compiler[1:]...)
	command.Args = append(append(command.Args, sources...), "-std=gnu99", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-O1",
		"-fPIC", "-shared", "-s", "-fvisibility=hidden", "-fno-delete-null-pointer-checks", "-o", l.file())
	command.Dir, command.WaitDelay = dir, time.Second
	command.Env = append(os.Environ(), "JITONCE_MODE=bypass") // The compiler may be a link to us, and this is no kernel.
	if output, err := command.CombinedOutput(); err != nil {
		firstLine, _, _ := bytes.Cut(output, []byte("\n"))
		return fmt.Errorf("the C compiler %s failed with %w: %s", compiler[0], err, firstLine)
	}
	path := filepath.Join(dir, l.file())
	content, _ := os.ReadFile(path)
	if !isWholeELF(content) {
		return fmt.Errorf("the C compiler %s wrote no library", compiler[0])
	}
	return writeFiles(platformFiles(path, content))
}

func (l Library) isLoadable(dir string) bool {
	path := filepath.Join(dir, l.file())
	content, _ := os.ReadFile(path)
	filesystem, err := host.FilesystemOf(dir)
	return err == nil && !filesystem.NoExec && isWholeELF(content) && hasFiles(platformFiles(path, content))
}

// isWholeELF checks that a file has all of its section headers, which come last.
// A library that was cut short would crash every process that preloads it.
func isWholeELF(data []byte) bool {
	_, err := elf.NewFile(bytes.NewReader(data))
	return err == nil
}

func writeFiles(contents map[string][]byte) error {
	for path, content := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// hasFiles compares sizes only. That finds what a purge or a full disk leaves, and reads nothing.
func hasFiles(contents map[string][]byte) bool {
	for path, content := range contents {
		if info, err := os.Stat(path); err != nil || info.Size() != int64(len(content)) {
			return false
		}
	}
	return true
}
