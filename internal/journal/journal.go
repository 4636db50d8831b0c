// Package journal records what each job did, and answers questions about past jobs.
//
// A journal is a file of events, one JSON object a line. Every agent appends to a file of its own through a Writer,
// because appends from several nodes corrupt a file on NFS. A History reads them all back.
package journal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/recipe"
)

// A Kind says what happened.
type Kind string

// The kinds of event.
const (
	Start   Kind = "start"     // `jitonce run` started a program; kept on the node only
	Hit     Kind = "hit"       // an entry was loaded
	Compile Kind = "compile"   // a kernel with a key was compiled
	Bypass  Kind = "bypass"    // a kernel was compiled past the cache: it has no key, or the mode is nocache
	Revoked Kind = "set-aside" // an entry will never be loaded again
	Origin  Kind = "origin"    // a program said where it finds its modules
	Use     Kind = "use"       // an entry was needed, though no hit says so: it led on to another, or its journal has gone
)

// An Event is one line of a journal. A wait is a hit or compile whose Waited is not zero.
type Event struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"` // when the program asked, by its node's clock
	host.Labels
	PID  int    `json:"pid"`
	Mode string `json:"mode,omitempty"`

	Runtime string `json:"runtime,omitempty"`
	Name    string `json:"name,omitempty"`
	Key     string `json:"key,omitempty"`   // the digest
	Entry   string `json:"entry,omitempty"` // the id of the entry loaded or stored; empty if a compile was not stored
	Bytes   int64  `json:"bytes,omitempty"`
	Repeats int    `json:"repeats,omitempty"` // how many more hits or bypasses like this one, by any rank on its node, have no line

	Waited  float64 `json:"waited,omitempty"`  // seconds spent waiting for a peer
	Seconds float64 `json:"seconds,omitempty"` // seconds then spent loading or compiling, without nested kernels
	Saved   float64 `json:"saved,omitempty"`   // for a hit, the seconds that its compile would take on an idle node

	Source  string            `json:"source,omitempty"`   // for a hit: node, store or read store
	Reason  string            `json:"reason,omitempty"`   // why the cache could not serve it, unless the key was simply absent
	NotKept string            `json:"not_kept,omitempty"` // why a compile was not stored
	Parts   map[string]string `json:"parts,omitempty"`    // for a compile, the key's parts
	Origin  *recipe.Origin    `json:"origin,omitempty"`
	Site    *Site             `json:"site,omitempty"`

	// AsBypass marks a compile that even a warm run makes: it cannot be stored, or the program did not ask to have it
	// cached and only its data is new. It is counted as a bypass, and explained as a compile.
	AsBypass bool `json:"as_bypass,omitempty"`
}

// A Site is where a compiled kernel stands in the program's source. No key holds that, but `explain` needs it.
type Site struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Modified is when the source last changed, in seconds since 1970. It is zero for code that the program generated.
	Modified float64 `json:"modified,omitempty"`
	NoFile   bool    `json:"no_file,omitempty"` // File only names a notebook's cell or the like
	// Code is a digest of the code of the kernel and its callees, without the data that they read.
	Code string `json:"code,omitempty"`
	// These two are by the names of the key's parts.
	Reads map[string]int    `json:"reads,omitempty"` // the line on which it first reads a variable
	Calls map[string]string `json:"calls,omitempty"` // the name of the function that a variable holds
}

// IsBypass reports whether the event counts as a bypass.
func (e Event) IsBypass() bool { return e.Kind == Bypass || e.AsBypass }

// Run names the `jitonce run`, or the enabled process, that an event belongs to. A scheduler's job may have many.
func (e Event) Run() string { return cmp.Or(e.Session, e.Job) }

// Ref names the entry that the event loaded or stored.
func (e Event) Ref() (entry.Ref, error) { return entry.ParseRef(e.Key + "." + e.Entry) }

// LineSize is about what a hit adds to a journal.
const LineSize = 400

// NodeLocation is the place on this node for the journals that could not, or must not, be written to a store.
func NodeLocation(scratch, storeLocation string) string {
	return filepath.Join(scratch, "journals", fmt.Sprintf("%016x", xxhash.Sum64String(storeLocation)))
}
