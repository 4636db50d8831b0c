package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
)

// The names inside a store. docs/store-format.md describes them.
const (
	formatFolder  = "v1"
	objectsFolder = "objects"
	marksFolder   = "marks"
	journalFolder = "journal"

	entrySuffix      = ".entry"
	temporarySuffix  = ".tmp"
	unstorableSuffix = ".unstorable"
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
	onNode bool
	shelf  *shelf

	// readers has the bits by which its owner has opened a private store to others, so that it stays open.
	readers atomic.Uint32
}

// NewDir touches nothing: the directory need not exist yet.
func NewDir(root string, access Access) *Dir {
	d := &Dir{root: root, access: access}
	d.shelf = newShelf(d)
	return d
}

// NewNodeDir is NewDir for a directory that no other node writes, so that "not found" can be believed.
func NewNodeDir(root string) *Dir {
	d := NewDir(root, Private)
	d.onNode = true
	return d
}

// Root is the directory that the user named.
func (d *Dir) Root() string { return d.root }

func (d *Dir) path(names ...string) string {
	return filepath.Join(append([]string{d.root, formatFolder}, names...)...)
}

func (d *Dir) shard(key entry.Digest) string { return d.path(objectsFolder, key.String()[:2]) }

func (d *Dir) entryPath(ref entry.Ref) string {
	return filepath.Join(d.shard(ref.Key), ref.String()+entrySuffix)
}

// Recall implements Store with the entries in packs.
func (d *Dir) Recall(key entry.Digest) (objects []Object) {
	members, _ := d.shelf.find(key) // Look reports the failure
	for _, m := range members {
		objects = append(objects, Object{Ref: m.ref})
	}
	return slices.Compact(objects)
}

// Look implements Store. One listing shows both the entries and the lease, so that is all that a waiter costs.
func (d *Dir) Look(key entry.Digest) (State, error) {
	names, err := d.namesFor(key)
	if err != nil {
		return State{}, err
	}
	state := State{Lease: latestLease(names), Unstorable: slices.Contains(names, key.String()+unstorableSuffix)}
	for _, name := range names {
		if ref, ok := parseEntryName(name); ok {
			state.Objects = append(state.Objects, Object{Ref: ref})
		}
	}
	if len(state.Objects) == 0 && state.Lease == nil {
		d.shelf.expire() // it may just have been packed
	}
	state.Objects = append(state.Objects, d.Recall(key)...)
	slices.SortFunc(state.Objects, func(a, b Object) int { return compareRefs(a.Ref, b.Ref) })
	state.Objects = slices.Compact(state.Objects)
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

// Open implements Store. It follows an entry that has moved into a pack, or from one pack to another.
func (d *Dir) Open(object Object) (r io.ReadCloser, size int64, err error) {
	for range 2 {
		place := member{ref: object.Ref}
		if packed := d.shelf.locate(object.Ref); packed != nil {
			place = *packed
		}
		if r, size, err = d.openAt(place); !isGone(err) {
			break
		}
		d.shelf.expire()
	}
	return r, size, err
}

// openAt opens a member of a pack or, if it has none, the entry's own file.
func (d *Dir) openAt(m member) (io.ReadCloser, int64, error) {
	if m.pack != nil {
		r, err := d.shelf.read(m.pack.id, m.offset, m.size)
		return r, m.size, err
	}
	file, size, err := d.openTrusted(d.entryPath(m.ref))
	if err != nil {
		return nil, 0, err
	}
	return file, size, nil
}

// Put implements Store.
func (d *Dir) Put(e *entry.Entry) error {
	return d.publish(d.entryPath(e.Ref), func(w *os.File) error {
		_, err := io.Copy(w, e.Bytes())
		return err
	})
}

// Discard implements Store. An entry in a pack stays in the file until this Dir's next Packing.
func (d *Dir) Discard(object Object) error {
	if d.shelf.locate(object.Ref) != nil {
		d.shelf.discard(object.Ref)
		return nil
	}
	return remove(d.entryPath(object.Ref))
}

// Remove deletes objects for good. It writes their packs again without them, so give it many at once.
func (d *Dir) Remove(objects ...Object) error {
	var failures error
	rewrite := Packing{dir: d, without: map[entry.Ref]bool{}}
	for _, object := range objects {
		failures = errors.Join(failures, remove(d.entryPath(object.Ref)))
		rewrite.without[object.Ref] = true
	}
	_, members, err := d.shelf.current()
	if rewrite.replaceHolders(members); len(rewrite.replaced) > 0 {
		err = errors.Join(err, rewrite.runApart())
	}
	return errors.Join(failures, err)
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

// isStale is how NFS says that another client removed a file that this one has open or remembers.
func isStale(err error) bool { return errors.Is(err, unix.ESTALE) }
