// Package dir keeps a store in a directory, on any filesystem where mkdir and rename are atomic.
//
// It uses no file lock, since flock silently fails to exclude other nodes on several cluster filesystems.
// Those also remember "not found" for up to a minute, but list directories afresh. So wherever a directory
// seems to be missing, this package lists its parent before it believes that.
package dir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// A Dir implements backend.Backend. A system call cannot be interrupted, so it ignores contexts.
type Dir struct {
	root    string
	access  backend.Access // without backend.Vouched
	vouched bool

	nocto atomic.Bool // see nfs.go
	// mappedUID is the owner that this user's new files get, once it has been necessary to find that out.
	mappedUID atomic.Pointer[uint32]
	// firstOwner is whose a read store was when it was first seen. A purge in mid-job lets anybody make its path again.
	firstOwner atomic.Pointer[uint32]
	// readers has the permission bits by which a private store is open to others. New files get them too.
	readers atomic.Uint32

	mutex     sync.Mutex
	reading   map[string]keptFile // by name
	appending map[string]*os.File // by name
}

// New touches nothing: the directory need not exist yet.
func New(root string, access backend.Access) *Dir {
	return &Dir{
		root: root, access: access &^ backend.Vouched, vouched: access&backend.Vouched != 0,
		reading: map[string]keptFile{}, appending: map[string]*os.File{},
	}
}

// Intercept stands between a Dir and each operation on its filesystem, when a test sets it.
var Intercept func(operation, path string, perform func() error) error

func do(operation, path string, perform func() error) error {
	if Intercept != nil {
		return Intercept(operation, path, perform)
	}
	return perform()
}

// open does not wait for a writer if somebody has put a named pipe in a file's place.
func open(path string, flags int, mode fs.FileMode) (file *os.File, err error) {
	err = do("open", path, func() error {
		file, err = os.OpenFile(path, flags|syscall.O_NONBLOCK, mode)
		return err
	})
	return file, err
}

// openToRead opens a file or a directory as its server has it now.
func (d *Dir) openToRead(path string, flags int) (*os.File, error) {
	file, err := open(path, os.O_RDONLY|flags, 0)
	if err == nil && d.nocto.Load() {
		revalidate(int(file.Fd()))
	}
	return file, err
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func (d *Dir) path(name string) string { return filepath.Join(d.root, name) }

// Location implements backend.Backend.
func (d *Dir) Location() string { return d.root }

// List implements backend.Backend.
func (d *Dir) List(_ context.Context, folder, prefix string) ([]string, error) {
	names, err := d.readNames(d.path(folder))
	if isGone(err) && d.refreshLookup(d.path(folder)) {
		names, err = d.readNames(d.path(folder))
	}
	if err != nil && !isGone(err) {
		return nil, err
	}
	// An open file keeps its space after another process has removed it.
	d.closeKept(func(name string) bool { return path.Dir(name) == folder && !slices.Contains(names, path.Base(name)) })
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
}

// refreshLookup reports whether a directory that seems to be missing exists. Listing its parent is what makes
// a network filesystem forget "not found"; a mkdir that fails with "exists" does not.
func (d *Dir) refreshLookup(dir string) bool {
	if d.access == backend.Node { // nothing is cached, but another process may just have made it
		_, err := os.Stat(dir)
		return err == nil
	}
	parent := filepath.Dir(dir)
	names, err := d.readNames(parent)
	if isGone(err) && parent != dir && d.refreshLookup(parent) {
		names, _ = d.readNames(parent)
	}
	return slices.Contains(names, filepath.Base(dir))
}

// readNames tries again after a stale handle, which finds a directory that was removed or replaced meanwhile. A second
// one is the mount's fault. That must not pass for an empty folder, in which no entry would be revoked.
func (d *Dir) readNames(dir string) ([]string, error) {
	names, err := d.readNamesOnce(dir)
	if errors.Is(err, syscall.ESTALE) {
		return d.readNamesOnce(dir)
	}
	return names, err
}

func (d *Dir) readNamesOnce(dir string) ([]string, error) {
	file, err := d.openToRead(dir, syscall.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// Stat implements backend.Backend.
func (d *Dir) Stat(_ context.Context, name string) (backend.Info, error) {
	info, err := os.Lstat(d.path(name))
	if err != nil {
		return backend.Info{}, goneIfStale(err)
	}
	stat := info.Sys().(*syscall.Stat_t)
	return backend.Info{
		Type: info.Mode().Type(), Size: info.Size(), Modified: info.ModTime(),
		Read: time.Unix(stat.Atim.Unix()), Mine: d.isMine(stat.Uid), Owner: int(stat.Uid),
	}, nil
}
