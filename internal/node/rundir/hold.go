package rundir

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// holdName is the file in a run's directory that each of its agents locks.
const holdName = ".hold"

// A mappedHold keeps sweeps away from a run's directory as Hold does, but takes no descriptor: an agent may serve
// nearly as many runs as it has descriptors. A lock lasts while its file is open, and a mapping keeps a file open.
type mappedHold struct {
	path    string
	file    os.FileInfo
	release func()
}

func newMappedHold(runDir string) (*mappedHold, error) {
	dir, err := Hold(runDir) // until the file is locked
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	file, err := os.OpenFile(filepath.Join(runDir, holdName), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_SH)
	h := &mappedHold{path: file.Name(), release: func() { file.Close() }}
	h.file, _ = file.Stat()
	if mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE); err == nil {
		file.Close()
		h.release = func() { _ = unix.Munmap(mapping) }
	}
	return h, nil
}

// isLost reports whether a cleaner has removed the file, alone or with its directory.
func (h *mappedHold) isLost() bool {
	named, err := os.Stat(h.path)
	return err != nil || !os.SameFile(h.file, named)
}

// isHeld reports whether a run has a mappedHold. The caller must have locked the directory, so that none begins.
func isHeld(runDir string) bool {
	file, err := os.Open(filepath.Join(runDir, holdName))
	if err != nil {
		return !os.IsNotExist(err) && !os.IsPermission(err)
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK
}
