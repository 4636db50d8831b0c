package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
)

// The names inside a store. docs/store-format.md describes them.
const (
	formatFolder  = "v1"
	objectsFolder = "objects"
	marksFolder   = "marks"
	journalFolder = "journal"

	entrySuffix     = ".entry"
	temporarySuffix = ".tmp"
)

// Access says who may write a store.
type Access int

// The kinds of access.
const (
	Private Access = iota // its user alone
	Group                 // the group of its directory
	Foreign               // whoever owns it; we only read
)

// A Dir is a Store in a directory, on any filesystem where mkdir and rename are atomic.
//
// Network filesystems remember "not found" and old contents for up to a minute, but list directories afresh.
// So no name is ever given new contents, and no file is looked up before a listing has shown it.
type Dir struct {
	root   string
	access Access
}

// NewDir touches nothing: the directory need not exist yet.
func NewDir(root string, access Access) *Dir { return &Dir{root: root, access: access} }

// Root is the directory that the user named.
func (d *Dir) Root() string { return d.root }

func (d *Dir) path(names ...string) string {
	return filepath.Join(append([]string{d.root, formatFolder}, names...)...)
}

func (d *Dir) shard(key entry.Digest) string { return d.path(objectsFolder, key.String()[:2]) }

func (d *Dir) entryPath(ref entry.Ref) string {
	return filepath.Join(d.shard(ref.Key), ref.String()+entrySuffix)
}

// Look implements Store with one listing, which shows both the entries and the lease.
func (d *Dir) Look(key entry.Digest) (State, error) {
	names, err := d.namesFor(key)
	if err != nil {
		return State{}, err
	}
	state := State{Lease: latestLease(names)}
	for _, name := range names {
		if ref, ok := parseEntryName(name); ok {
			state.Objects = append(state.Objects, Object{Ref: ref})
		}
	}
	slices.SortFunc(state.Objects, func(a, b Object) int { return cmp.Compare(b.ID, a.ID) })
	return state, nil
}

func (d *Dir) namesFor(key entry.Digest) ([]string, error) {
	names, err := d.list(d.shard(key))
	prefix := key.String()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func parseEntryName(name string) (entry.Ref, bool) {
	stem, isEntry := strings.CutSuffix(name, entrySuffix)
	if !isEntry {
		return entry.Ref{}, false
	}
	ref, err := entry.ParseRef(stem)
	return ref, err == nil
}

// Open implements Store.
func (d *Dir) Open(object Object) (io.ReadCloser, int64, error) {
	file, size, err := d.openTrusted(d.entryPath(object.Ref))
	if err != nil {
		return nil, 0, err
	}
	return file, size, nil
}

// Put implements Store.
func (d *Dir) Put(e *entry.Entry) error {
	return d.publish(d.entryPath(e.Ref), func(w io.Writer) error {
		_, err := io.Copy(w, e.Bytes())
		return err
	})
}

// Remove implements Store.
func (d *Dir) Remove(objects ...Object) error {
	var failures error
	for _, object := range objects {
		failures = errors.Join(failures, remove(d.entryPath(object.Ref)))
	}
	return failures
}

// Load returns a verified copy of an object. A large one is kept under spoolDir.
func Load(s Store, object Object, spoolDir string) (*entry.Entry, error) {
	r, size, err := s.Open(object)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return entry.Read(r, size, object.Ref, spoolDir)
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) }
