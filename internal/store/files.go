package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const largeTransfer = 4 << 20

// Intercept stands between a Dir and each operation on its filesystem, when a test sets it.
var Intercept func(operation, path string, perform func() error) error

func do(operation, path string, perform func() error) error {
	if Intercept != nil {
		return Intercept(operation, path, perform)
	}
	return perform()
}

// open is os.OpenFile without the five system calls that offer a file to the poller.
func open(path string, flags int, mode fs.FileMode) (file *os.File, err error) {
	err = do("open", path, func() error {
		for {
			descriptor, err := unix.Open(path, flags|unix.O_CLOEXEC, uint32(mode.Perm()))
			if err == nil {
				file = os.NewFile(uintptr(descriptor), path)
				return nil
			}
			if !errors.Is(err, unix.EINTR) {
				return &fs.PathError{Op: "open", Path: path, Err: err}
			}
		}
	})
	return file, err
}

// list returns the names in a directory: none if it is missing.
func (d *Dir) list(dir string) ([]string, error) {
	names, err := readNames(dir)
	if isGone(err) && d.reveal(dir) {
		names, err = readNames(dir)
	}
	if isGone(err) {
		return nil, nil
	}
	return names, err
}

// reveal reports whether a directory that seems to be missing exists. Listing its parent is what makes
// a network filesystem forget "not found"; a mkdir that fails with "exists" does not.
func (d *Dir) reveal(dir string) bool {
	if d.onNode { // another process may just have made it
		return unix.Access(dir, unix.F_OK) == nil
	}
	parent := filepath.Dir(dir)
	names, err := readNames(parent)
	if isGone(err) && parent != dir && d.reveal(parent) {
		names, _ = readNames(parent)
	}
	return slices.Contains(names, filepath.Base(dir))
}

func readNames(dir string) ([]string, error) {
	file, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// publish is the one way that a file with contents appears. It does not sync:
// closing flushes to a file server, and checksums catch what a power cut leaves.
func (d *Dir) publish(path string, write func(*os.File) error) error {
	temporary := fmt.Sprintf("%s.%016x%s", path, rand.Uint64(), temporarySuffix)
	file, err := d.create(temporary)
	if err != nil {
		return err
	}
	err = do("write", temporary, func() error { return write(file) })
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = rename(temporary, path)
	}
	if err != nil {
		_ = remove(temporary)
	}
	return err
}

// publishDurably is for a file that replaces others, which a power cut must not take along.
func (d *Dir) publishDurably(path string, write func(io.Writer) error) error {
	return d.publish(path, func(file *os.File) error {
		buffered := bufio.NewWriterSize(struct{ io.Writer }{file}, largeTransfer)
		if err := write(buffered); err != nil {
			return err
		}
		if err := buffered.Flush(); err != nil {
			return err
		}
		if d.checkFolders() == nil { // the owner may have opened the store since the job ended
			_ = file.Chmod(d.permissions().Perm() &^ 0o111)
		}
		return file.Sync()
	})
}

// create makes a new file, and the directories above it.
func (d *Dir) create(path string) (file *os.File, err error) {
	mode := d.permissions() &^ 0o111
	err = d.withParents(path, func() error {
		file, err = open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
		return err
	})
	if err == nil && mode&0o077 != 0 {
		_ = file.Chmod(mode.Perm()) // whatever the umask
	}
	return file, err
}

// touch makes an empty file, whose name is its whole meaning.
func (d *Dir) touch(path string) error {
	file, err := d.create(path)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// withParents runs an operation that creates path, making its directories if they prove to be missing.
func (d *Dir) withParents(path string, operation func() error) error {
	err := operation()
	if parent := filepath.Dir(path); isGone(err) && parent != path {
		err = d.withParents(parent, func() error { return d.mkdir(parent) })
		if err == nil || (errors.Is(err, fs.ErrExist) && d.reveal(parent)) {
			err = operation()
		}
	}
	return err
}

func (d *Dir) mkdir(path string) error {
	err := do("mkdir", path, func() error { return os.Mkdir(path, d.permissions()) })
	if err == nil && d.permissions()&0o077 != 0 {
		_ = os.Chmod(path, d.permissions()) // whatever the umask
	}
	return err
}

func (d *Dir) permissions() fs.FileMode {
	if d.access == Group {
		return 0o770 | fs.ModeSetgid
	}
	return 0o700 | fs.FileMode(d.readers.Load())
}

func rename(from, to string) error {
	err := do("rename", to, func() error { return unix.Rename(from, to) })
	if err == nil {
		return nil
	}
	// NFS can report a failure after succeeding.
	if _, statErr := os.Lstat(to); statErr == nil {
		return remove(from)
	}
	return &fs.PathError{Op: "rename", Path: to, Err: err}
}

func remove(path string) error {
	if err := do("remove", path, func() error { return os.Remove(path) }); !isGone(err) {
		return err
	}
	return nil
}
