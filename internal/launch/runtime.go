package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// A Runtime is a JIT compiler that jitonce knows. Package runtimes lists them all.
type Runtime struct {
	Name string // as in JITONCE_RUNTIMES, and in keys
	Gets string // what jitonce does for it, as `jitonce doctor` says it
	Note string // for `jitonce doctor`, where Gets needs a reason

	// Distributions are the Python packages that show it to be installed, and give its version.
	Distributions []string
	// Hooks maps a Python module to the module of python/jitonce/hooks that is installed once it is imported.
	Hooks map[string]string
	// Prepare edits the program's environment. It runs in every rank, so it must be quick.
	// An error becomes a warning, and the program runs all the same.
	Prepare func(*Setup) error
}

// A Setup is what a runtime's Prepare works with.
type Setup struct {
	Settings config.Settings
	Command  []string // empty for `jitonce env`
	Binary   string   // jitonce's own path
	// Env is the program's environment. A launcher may copy it to other nodes and later jobs, so every path
	// in it must either exist there too, or be one that the runtime can make again.
	Env     *Environment
	Scratch string // the user's directory on this node; empty if there is none, and then so is RunDir
	RunDir  string
}

// Private names a directory on the node that this run alone uses, and that is removed after it.
// Nothing creates it, since other nodes would lack it anyway. It is empty if it could not be created.
func (s *Setup) Private(name string) string {
	if s.RunDir == "" {
		return ""
	}
	return filepath.Join(s.RunDir, name)
}

// Lasting is like Private, for a directory that later runs on this node and CPU flavour get too.
func (s *Setup) Lasting(name string) string {
	if s.Scratch == "" {
		return ""
	}
	return rundir.Lasting(s.Scratch, name)
}

// Isolate points a variable at a lasting directory, or at a private one in the modes that reuse nothing.
// It makes the directory, because some runtimes will not. If it cannot, the runtime keeps its own cache.
func (s *Setup) Isolate(variable, name string) {
	directory := s.Lasting(name)
	if s.Settings.Mode == config.NoCache || s.Settings.Mode == config.Recache {
		directory = s.Private(name)
	}
	if os.MkdirAll(directory, 0o700) == nil {
		s.Env.Set(variable, directory)
	}
}

const scriptPrefix = "jitonce-script-"

// Script returns the path of an executable file with this name and text. Other nodes see it too, if they see the hooks.
func (s *Setup) Script(name, text string) (string, error) {
	dir, err := asset{
		name:      fmt.Sprintf("%s%016x", scriptPrefix, xxhash.Sum64String(name+"\n"+text)),
		forbidden: " \t",
		isWhole:   func(dir string) bool { return hasFiles(map[string][]byte{filepath.Join(dir, name): []byte(text)}) },
		fill:      func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755) },
	}.ensure(s.Scratch)
	return filepath.Join(dir, name), err
}

// IsScript is true of what Script returns.
func IsScript(path string) bool {
	return strings.HasPrefix(filepath.Base(filepath.Dir(path)), scriptPrefix)
}

// Prefixes lists the conda and virtual environments that the command may run in.
func (s *Setup) Prefixes() []string {
	found := []string{s.Env.Get("CONDA_PREFIX"), s.Env.Get("VIRTUAL_ENV")}
	// The first word may be a launcher, and the program one of its arguments.
	for i, word := range s.Command[:min(len(s.Command), 32)] {
		if i == 0 && !strings.Contains(word, "/") {
			word, _ = exec.LookPath(word)
		}
		if bin := filepath.Dir(word); filepath.Base(bin) == "bin" {
			found = append(found, filepath.Dir(bin))
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(prefix string) bool { return prefix == "" || prefix == "/" })
}
