package private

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

	"github.com/jitonce/jitonce/internal/host"
)

const maxSlots = 4096

// ClaimSlot returns the first numbered directory under parent that no living run has, and gives it to this process's run.
// A lock cannot say who has one, since the program must inherit no descriptor.
func ClaimSlot(parent, runDir string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	for number := range maxSlots {
		slot := filepath.Join(parent, strconv.Itoa(number))
		claimed, err := claim(slot+".owner", runDir)
		if err != nil {
			return "", err
		}
		if claimed {
			return slot, os.MkdirAll(slot, 0o700)
		}
	}
	return "", errors.New("every slot is taken")
}

func claim(record, runDir string) (bool, error) {
	file, err := os.OpenFile(record, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	text, _ := io.ReadAll(file)
	var was owner
	if _, err := fmt.Sscanf(string(text), "%d %s %q", &was.pid, &was.pidSpace, &was.runDir); err == nil && was.lives() {
		return false, nil
	}
	// What is left of a longer record is never read.
	_, err = file.WriteAt(fmt.Appendf(nil, "%d %s %q\n", os.Getpid(), host.PIDSpace(), runDir), 0)
	return err == nil, err
}

type owner struct {
	pid              int
	pidSpace, runDir string
}

func (o owner) lives() bool {
	visible := o.pidSpace == host.PIDSpace()
	if visible && unix.Kill(o.pid, 0) == nil {
		return true
	}
	// An agent makes a run's directory soon after its start, and a sweep removes it after its last process.
	started, _ := Started(o.runDir)
	if _, err := os.Stat(o.runDir); err != nil && time.Since(started) > time.Minute {
		return false
	}
	return !visible || o.hasDescendant()
}

// hasDescendant reads only the processes that started later, as far as their pids tell.
func (o owner) hasDescendant() bool {
	processes, err := os.Open("/proc")
	if err != nil {
		return true
	}
	defer processes.Close()
	names, _ := processes.Readdirnames(0)
	me := os.Getpid()
	return slices.ContainsFunc(names, func(name string) bool {
		pid, err := strconv.Atoi(name)
		later := pid > o.pid || me < o.pid
		return err == nil && later && pid != me && host.EnvironmentOf(pid)(Variable) == o.runDir
	})
}
