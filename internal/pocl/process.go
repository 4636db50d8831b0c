package pocl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// NewDirectory makes a cache directory for one process.
func NewDirectory(parent string, pid int) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, fmt.Sprintf("process-%d-", pid))
}

// SweepDirectories removes those whose process has ended, unless a fork of it still holds the shim's lock.
// A run that starts process after process would otherwise fill the disk.
func SweepDirectories(parent string) {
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

// A Thread is one on which PoCL has missed.
type Thread struct {
	PID, ID int
	used    string
}

// IsResting is true if the thread sleeps, has no linker to wait for, and its process has used no CPU since the last call.
// Use of the CPU proves no compile, but its absence shows that there is none.
func (t *Thread) IsResting() bool {
	const state, userTime, childSystemTime = 0, 11, 14 // counted from after the name
	process, thread := statFields(fmt.Sprintf("/proc/%d", t.PID)), statFields(t.directory())
	if len(process) <= childSystemTime {
		return false
	}
	if len(thread) == 0 {
		return true
	}
	before := t.used
	t.used = strings.Join(process[userTime:childSystemTime+1], " ")
	children, _ := os.ReadFile(t.directory() + "/children")
	return t.used == before && thread[state] == "S" && len(children) == 0
}

func (t *Thread) directory() string { return fmt.Sprintf("/proc/%d/task/%d", t.PID, t.ID) }

func statFields(directory string) []string {
	stat, _ := os.ReadFile(directory + "/stat")
	return strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
}
