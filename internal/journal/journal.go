// Package journal records what each job did. Every agent appends to a file of its own,
// because appends from several nodes corrupt a file on NFS.
package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
)

// A Kind says what happened.
type Kind string

// The kinds of event.
const (
	Start    Kind = "start"     // `jitonce run` started a program; kept on the node only
	Hit      Kind = "hit"       // an entry was loaded
	Compile  Kind = "compile"   // a kernel with a key was compiled
	Bypass   Kind = "bypass"    // a kernel was compiled past the cache: it has no key, or the mode is nocache
	SetAside Kind = "set-aside" // an entry will never be loaded again
	Use      Kind = "use"       // an entry was needed, though no hit says so: it led on to another, or its journal has gone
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
	Repeats int    `json:"repeats,omitempty"` // how many more hits like this one, by any rank on its node, have no line

	Waited  float64 `json:"waited,omitempty"`  // seconds spent waiting for a peer
	Seconds float64 `json:"seconds,omitempty"` // seconds then spent loading or compiling, without nested kernels
	Saved   float64 `json:"saved,omitempty"`   // for a hit, the seconds that its compile took

	Source  string            `json:"source,omitempty"`   // for a hit: node, store or read store
	Reason  string            `json:"reason,omitempty"`   // why the cache could not serve it, unless the key was simply absent
	NotKept string            `json:"not_kept,omitempty"` // why a compile was not stored
	Parts   map[string]string `json:"parts,omitempty"`    // for a compile, the key's parts
}

// Ref names the entry that the event loaded or stored.
func (e Event) Ref() (entry.Ref, error) { return entry.ParseRef(e.Key + "." + e.Entry) }

// LineSize is about what a hit adds to a journal.
const LineSize = 400

const suffix = ".jsonl"

// OnNode holds the journals that could not, or must not, be written to a store.
func OnNode(scratch, storeRoot string) *store.Dir {
	return store.NewDir(filepath.Join(scratch, "journals", fmt.Sprintf("%016x", xxhash.Sum64String(storeRoot))), store.Private)
}

// Files lists the journals about a store that this node can see, in the store and in scratch.
func Files(scratch string, shared *store.Dir) (paths []string, err error) {
	for _, dir := range []*store.Dir{shared, OnNode(scratch, shared.Root())} {
		if !filepath.IsAbs(dir.Root()) {
			continue
		}
		files, listErr := os.ReadDir(dir.JournalFolder())
		if !errors.Is(listErr, fs.ErrNotExist) {
			err = errors.Join(err, listErr)
		}
		for _, file := range files {
			stem, isJournal := strings.CutSuffix(file.Name(), suffix)
			if _, err := entry.ParseID(stem); err == nil && isJournal && file.Type().IsRegular() {
				paths = append(paths, filepath.Join(dir.JournalFolder(), file.Name()))
			}
		}
	}
	return paths, err
}

// ReadFile visits a journal's events in order. A journal that has gone has none.
func ReadFile(path string, visit func(Event)) error { return readFile(path, nil, visit) }

// ReadJob is ReadFile for one job's events. It is quick on the journals of other jobs.
func ReadJob(path, job string, visit func(Event)) error {
	quoted, _ := json.Marshal(job)
	return readFile(path, quoted, func(event Event) {
		if event.Job == job {
			visit(event)
		}
	})
}

// ReadSession is ReadFile for the events of one session.
func ReadSession(path, session string, visit func(Event)) error {
	quoted, _ := json.Marshal(session)
	return readFile(path, quoted, func(event Event) {
		if cmp.Or(event.Session, event.Job) == session {
			visit(event)
		}
	})
}

func readFile(path string, mention []byte, visit func(Event)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file, mention, visit)
}

// read passes over lines that are cut short or damaged, or that lack mention.
func read(r io.Reader, mention []byte, visit func(Event)) error {
	const maxLine = 32 << 20
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), mention) {
			continue
		}
		var event Event
		if json.Unmarshal(bytes.Trim(lines.Bytes(), "\x00"), &event) == nil && event.Kind != "" {
			visit(event)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil
	}
	return lines.Err()
}
