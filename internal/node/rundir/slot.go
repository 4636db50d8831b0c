package rundir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

const maxSlots = 4096

// A slot is a lasting directory with one user at a time. Files beside it say who that is:
// a lock cannot, since the program must inherit no descriptor.
const (
	runRecord     = ".run"     // names the run that has the slot
	processRecord = ".process" // names the one of its processes that uses it
)

// ClaimSlot returns the first slot under parent that no living run has, and gives it to this process's run.
func ClaimSlot(parent, runDir string) (string, error) {
	return claimFirst(parent, "", runRecord, owner{os.Getpid(), host.PIDSpace(), runDir})
}

// NarrowSlot gives a process the slot that it inherited, or one beside it if a relative is using that.
func NarrowSlot(inherited string, pid int) (string, error) {
	process := owner{pid, host.PIDSpace(), ""}
	if claimed, err := claim(inherited, processRecord, process); claimed || err != nil {
		return inherited, err
	}
	return claimFirst(filepath.Dir(inherited), "extra-", processRecord, process)
}

func claimFirst(parent, prefix, record string, by owner) (string, error) {
	for number := range maxSlots {
		slot := filepath.Join(parent, prefix+strconv.Itoa(number))
		if claimed, err := claim(slot, record, by); claimed || err != nil {
			return slot, err
		}
	}
	return "", errors.New("every slot is taken")
}

// claim records an owner for a slot, unless a living one has it or another process is claiming it just now.
func claim(slot, record string, by owner) (bool, error) {
	if err := os.MkdirAll(slot, 0o700); err != nil {
		return false, err
	}
	file, err := os.OpenFile(slot+record, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	text, _ := io.ReadAll(file)
	var was owner
	_, err = fmt.Sscanf(string(text), "%d %s %q", &was.pid, &was.pidSpace, &was.runDir)
	if err == nil && was != by && was.lives() {
		return false, nil
	}
	// The file is not truncated, since what is left of a longer record is never read.
	_, err = file.WriteAt(fmt.Appendf(nil, "%d %s %q\n", by.pid, by.pidSpace, by.runDir), 0)
	return err == nil, err
}

// An owner is a run, or without a runDir one process.
type owner struct {
	pid              int
	pidSpace, runDir string
}

func (o owner) lives() bool {
	visible := o.pidSpace == host.PIDSpace()
	if visible && unix.Kill(o.pid, 0) == nil {
		return true
	}
	if o.runDir == "" {
		return false
	}
	// The run's first process has ended or cannot be seen, but others may live on. If its directory is missing they
	// do not: an agent makes that soon after the run's start, and a sweep removes it only after the last process.
	started, _ := Started(o.runDir)
	if _, err := os.Stat(o.runDir); err != nil && time.Since(started) > time.Minute {
		return false
	}
	return !visible || o.hasDescendant()
}

// hasDescendant reports whether a later process has the run in its environment.
func (o owner) hasDescendant() bool {
	me := os.Getpid()
	return slices.ContainsFunc(proc.StartedAfter(o.pid), func(pid int) bool {
		return pid != me && proc.EnvironmentOf(pid)(Variable) == o.runDir
	})
}
