package dir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// File servers are quickest with few, large transfers.
const largeTransfer = 4 << 20

// Save implements backend.Backend, by renaming the temporary file NAME.RANDOM.tmp. It syncs only a durable file:
// closing sends the data to a file server, and checksums catch what a power cut leaves.
func (d *Dir) Save(_ context.Context, name string, r io.Reader, size int64, durable bool) error {
	temporary := fmt.Sprintf("%s.%016x.tmp", d.path(name), rand.Uint64())
	file, err := d.create(temporary)
	if err != nil {
		return err
	}
	err = do("write", temporary, func() error {
		// The wrappers hide ReadFrom and WriteTo, which would choose a small buffer of their own.
		written, err := io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{r}, make([]byte, min(size+1, largeTransfer)))
		if err == nil && written != size {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	if err == nil && durable && d.access != backend.Node { // a node holds only copies
		// Packs are written after a job has ended, which is also when an owner opens the store to other users.
		if top, _, _ := strings.Cut(name, "/"); d.checkFolders(top) == nil {
			_ = file.Chmod(d.fileMode())
		}
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = rename(temporary, d.path(name))
	}
	if err != nil {
		_ = remove(temporary)
	}
	return err
}

// Append implements backend.Backend. The file stays open until a flush or a failure, and is made again if gc has
// removed it by the next call.
func (d *Dir) Append(_ context.Context, name string, data []byte, flush bool) (err error) {
	d.mutex.Lock()
	file := d.appending[name]
	delete(d.appending, name)
	d.mutex.Unlock()
	if file == nil {
		if file, err = d.create(d.path(name)); errors.Is(err, fs.ErrExist) {
			file, err = open(d.path(name), os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0)
		}
		if err != nil {
			return err
		}
	}
	if _, err = file.Write(data); err == nil && flush {
		if filesystem, _ := host.FilesystemOf(file.Name()); filesystem.Shared { // a local disk shows it at once
			err = file.Sync()
		}
	}
	if err != nil || flush {
		return cmp.Or(err, file.Close())
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.appending[name] = file
	return nil
}

// Claim implements backend.Backend by mkdir, whose errors are the most alike across cluster filesystems.
func (d *Dir) Claim(_ context.Context, name string) error {
	err := d.mkdirAll(d.path(name))
	if errors.Is(err, syscall.EPERM) && d.refreshLookup(d.path(name)) { // how sshfs tells the loser
		return fs.ErrExist
	}
	return err
}

// Mark implements backend.Backend.
func (d *Dir) Mark(_ context.Context, name, replaces string) error {
	if replaces != "" {
		if err := rename(d.path(replaces), d.path(name)); !isGone(err) {
			return err
		}
	}
	file, err := d.create(d.path(name))
	if err == nil {
		return file.Close()
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Remove implements backend.Backend.
func (d *Dir) Remove(_ context.Context, name string) error {
	d.closeKept(func(open string) bool { return open == name })
	return remove(d.path(name))
}

// create makes a new file, and the directories above it.
func (d *Dir) create(path string) (file *os.File, err error) {
	err = d.withParents(path, func() error {
		file, err = open(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode())
		return err
	})
	if err == nil && d.fileMode()&0o077 != 0 {
		_ = file.Chmod(d.fileMode()) // whatever the umask
	}
	return file, err
}

// mkdirAll makes a directory and those above it. Unlike os.MkdirAll, it fails if the directory exists.
func (d *Dir) mkdirAll(path string) error {
	return d.withParents(path, func() error {
		err := do("mkdir", path, func() error { return os.Mkdir(path, d.folderMode()) })
		if err == nil && d.folderMode()&0o077 != 0 {
			_ = os.Chmod(path, d.folderMode()) // whatever the umask
		}
		return err
	})
}

// withParents runs an operation that creates path, and makes the directories above it if they prove to be missing.
func (d *Dir) withParents(path string, operation func() error) error {
	// On a network filesystem, another thread's late "not found" for the parent can be cached after it has been made.
	const tries = 6
	err, parent := operation(), filepath.Dir(path)
	for try := 0; try < tries && isGone(err) && parent != path; try++ {
		time.Sleep(time.Duration(try*try) * time.Millisecond)
		if err = d.mkdirAll(parent); err != nil && (!errors.Is(err, fs.ErrExist) || !d.refreshLookup(parent)) {
			break
		}
		err = operation()
	}
	return err
}

func (d *Dir) folderMode() fs.FileMode {
	if d.access == backend.Group {
		return 0o770 | fs.ModeSetgid
	}
	mode := 0o700 | fs.FileMode(d.readers.Load())
	if mode&0o020 != 0 {
		mode |= fs.ModeSetgid
	}
	return mode
}

func (d *Dir) fileMode() fs.FileMode { return d.folderMode().Perm() &^ 0o111 }

func rename(from, to string) error {
	err := do("rename", to, func() error { return syscall.Rename(from, to) })
	if err == nil {
		return nil
	}
	if _, statErr := os.Lstat(to); statErr == nil { // NFS can report a failure after succeeding
		return remove(from)
	}
	return &fs.PathError{Op: "rename", Path: to, Err: err}
}

func remove(path string) error {
	unlink := func() error { return do("remove", path, func() error { return os.Remove(path) }) }
	err := unlink()
	if errors.Is(err, syscall.ESTALE) { // If another node has removed it, a second try says so.
		err = unlink()
	}
	if isGone(err) {
		return nil
	}
	return err
}
