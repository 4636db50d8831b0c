package rundir

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	// This many slots are tried in order, so that the few ranks of a GPU node find the same ones warm in every job.
	orderedSlots = 8
	maxSlots     = 1 << 20
	// A claim reads the environments of at most this many processes, to learn whether a slot's run lives on.
	maxEnvironments = 64
)

// A slot is a lasting directory with one user at a time. Files beside it say who that is:
// a lock cannot, since the program must inherit no descriptor.
const (
	runRecord     = ".run"     // names the run that has the slot
	processRecord = ".process" // names the one of its processes that uses it
)

// ClaimSlot returns a slot under parent that no living run has, and gives it to this process's run.
func ClaimSlot(parent, runDir string) (string, error) {
	// From now on the run's directory is missing only if the run has been swept, which frees its slot.
	if err := os.MkdirAll(runDir, 0o700); err != nil {
		return "", err
	}
	c := claimant{owner: owner{os.Getpid(), host.PIDSpace(), runDir}, record: runRecord}
	return c.claimAny(parent, "")
}

// NarrowSlot gives a process the slot that it inherited, or one beside it if a relative is using that.
func NarrowSlot(inherited string, pid int) (string, error) {
	c := claimant{owner: owner{pid, host.PIDSpace(), ""}, record: processRecord}
	if claimed, err := c.claim(inherited); claimed || err != nil {
		return inherited, err
	}
	return c.claimAny(filepath.Dir(inherited), "extra-")
}

// An owner is a run, or without a runDir one process.
type owner struct {
	pid              int
	pidSpace, runDir string
}

// A claimant is one search for a slot.
type claimant struct {
	owner
	record  string
	crowded bool // too many processes run for it to read their environments
}

// claimAny tries the ordered slots, and then one at random in each of the ranges 8 to 15, 16 to 31 and so on.
// Trying every slot would make each rank's start cost as much as there are ranks. This way 4,096 ranks take 18 tries,
// and the slots stay within a few times the most runs that have lived at once.
func (c *claimant) claimAny(parent, prefix string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	for first, count := 0, 1; first < maxSlots; first += count {
		if first >= orderedSlots {
			count = first
		}
		slot := filepath.Join(parent, prefix+strconv.Itoa(first+rand.IntN(count)))
		if claimed, err := c.claim(slot); claimed || err != nil {
			return slot, err
		}
	}
	return "", errors.New("every slot is taken")
}

// claim records a slot's new owner, unless a living one has it or another process is claiming it just now.
func (c *claimant) claim(slot string) (bool, error) {
	if err := os.MkdirAll(slot, 0o700); err != nil {
		return false, err
	}
	file, err := os.OpenFile(slot+c.record, os.O_CREATE|os.O_RDWR, 0o600)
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
	if err == nil && was != c.owner && c.mayLive(was) {
		return false, nil
	}
	// The file is not truncated, since what is left of a longer record is never read.
	_, err = file.WriteAt(fmt.Appendf(nil, "%d %s %q\n", c.pid, c.pidSpace, c.runDir), 0)
	return err == nil, err
}

func (c *claimant) mayLive(o owner) bool {
	visible := o.pidSpace == host.PIDSpace()
	if visible && unix.Kill(o.pid, 0) == nil {
		return true
	}
	// The first process has ended or cannot be seen. Others of its run may live on, unless a sweep has found none.
	if _, err := os.Stat(o.runDir); err != nil {
		return false
	}
	if !visible || c.crowded {
		return true
	}
	later := proc.StartedAfter(o.pid)
	c.crowded = len(later) > maxEnvironments // the slot then stays taken until its run is swept
	return c.crowded || slices.ContainsFunc(later, func(pid int) bool {
		return pid != os.Getpid() && proc.EnvironmentOf(pid)(Variable) == o.runDir
	})
}
