// Package runtimes says what each JIT runtime needs. Each has a file that registers it.
package runtimes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// A Treatment is what a runtime gets from jitonce.
type Treatment string

// The treatments.
const (
	Once      Treatment = "once"       // each kernel is compiled once for the cluster
	Isolation Treatment = "isolation"  // its own cache is moved to the node
	LeftAlone Treatment = "left alone" // it coordinates its own ranks
	Guarded   Treatment = "guarded"    // it compiles nothing, but a hook prevents or explains its hangs
)

// A Runtime is one row of the runtimes page.
type Runtime struct {
	Name string // as in JITONCE_RUNTIMES, and in keys
	Gets Treatment
	Note string // for `jitonce doctor`, where the treatment needs a reason

	// Distributions are the Python packages that show it to be installed, and give its version.
	Distributions []string
	// Hooks maps a Python module to the module of python/jitonce/hooks that is installed once it is imported.
	Hooks map[string]string
	// Prepare edits the program's environment. It runs in every rank, so it must be quick.
	// An error becomes a warning, and the program runs all the same.
	Prepare func(*Setup) error
}

// An Environment is the program's. It is copied to other nodes and later jobs, so every path in it
// must either be there too or be one that its user can make again.
type Environment interface {
	Get(name string) string
	Set(name, value string)
	Unset(name string)
	// Prepend and Append add an item to a list such as PATH.
	Prepend(name, item, separator string)
	Append(name, item, separator string)
}

// A Setup is what Prepare works with.
type Setup struct {
	Settings config.Settings
	Command  []string // empty for `jitonce env`
	Binary   string   // this program's path
	Env      Environment
	Scratch  string // the user's directory on this node
	RunDir   string
}

// Private names a directory on the node that this run alone uses, and that is removed after it.
// Nothing creates it, since other nodes would lack it anyway.
func (s *Setup) Private(name string) string { return filepath.Join(s.RunDir, name) }

// Lasting names a directory on the node that later runs of this CPU flavour get too. Nothing creates it.
func (s *Setup) Lasting(name string) string { return rundir.Lasting(s.Scratch, name) }

var registered = map[string]Runtime{}

func register(runtime Runtime) { registered[runtime.Name] = runtime }

// All lists the runtimes by name, those that settings ask to isolate included.
func All(settings config.Settings) []Runtime {
	all := maps.Clone(registered)
	for name, variable := range settings.Isolate {
		all[name] = isolated(name, variable)
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Runtime) int { return strings.Compare(a.Name, b.Name) })
}
