package pocl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// newDirectory makes a cache directory for this process alone.
func (s *shimConn) newDirectory(parent string) (string, error) {
	if err := s.MakeDirectory(parent); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, fmt.Sprintf("process-%d-", s.Program.PID))
}

// sweepDirectories removes the directories whose process has ended, unless a fork of it still holds the shim's lock.
// A run that starts process after process would otherwise fill the disk.
func sweepDirectories(parent string) {
	siblings, _ := os.ReadDir(parent)
	for _, sibling := range siblings {
		var pid int
		if _, err := fmt.Sscanf(sibling.Name(), "process-%d-", &pid); err != nil || !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			continue
		}
		if dir, err := os.Open(filepath.Join(parent, sibling.Name())); err == nil {
			if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = os.RemoveAll(dir.Name())
			}
			dir.Close()
		}
	}
}
