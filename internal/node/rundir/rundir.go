// Package rundir manages the node-local directories in which runtimes work: one for each run, and lasting ones.
//
//	SCRATCH/private/run-TIME-RANDOM/NAME   one run's, removed by a Sweep after its last process
//	SCRATCH/lasting/FLAVOUR/NAME           kept for later runs, within a bound (sweep.go); may be divided into slots (slot.go)
package rundir

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

// Variable names a run's directory. Its last element is the run's id.
const Variable = config.InternalPrefix + "PRIVATE"

// NewRun returns the directory of a run that starts now. It creates nothing.
func NewRun(scratch string) string {
	return filepath.Join(scratch, "private", fmt.Sprintf("run-%x-%06x", time.Now().UnixMilli(), rand.IntN(1<<24)))
}

// ScratchOf returns the scratch directory that NewRun was given.
func ScratchOf(runDir string) string { return filepath.Dir(filepath.Dir(runDir)) }

// OnThisNode returns the directory to use for a run whose environment may have been copied from another node.
// If another user has taken the run's scratch directory here, that is one of the same name under our own.
func OnThisNode(runDir, scratch string) string {
	if theirs := ScratchOf(runDir); scratch == "" || theirs == scratch || host.IsOurScratch(theirs) {
		return runDir
	}
	return filepath.Join(scratch, "private", filepath.Base(runDir))
}

// Started is when a run began, by the clock of the node where it did.
func Started(runDir string) (time.Time, bool) {
	words := strings.Split(filepath.Base(runDir), "-")
	if len(words) != 3 || words[0] != "run" {
		return time.Time{}, false
	}
	milliseconds, err := strconv.ParseInt(words[1], 16, 64)
	return time.UnixMilli(milliseconds), err == nil
}

// Lasting returns a directory that later runs on this node and CPU flavour get too. It creates nothing.
func Lasting(scratch, name string) string {
	return filepath.Join(scratch, "lasting", host.Flavour(), name)
}

// IsLasting is true of what Lasting returns, on any node.
func IsLasting(path string) bool {
	return filepath.IsAbs(path) && filepath.Base(filepath.Dir(filepath.Dir(path))) == "lasting"
}

// Hold makes a run's directory, and keeps every sweep away from it until the result is closed.
func Hold(runDir string) (*os.File, error) {
	for {
		if err := os.MkdirAll(runDir, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.Open(runDir)
		if err == nil {
			if _ = unix.Flock(int(dir.Fd()), unix.LOCK_SH); !isRemoved(dir) {
				return dir, nil
			}
			dir.Close() // A sweep got there first.
		} else if !os.IsNotExist(err) {
			return nil, err
		}
	}
}

// Sweep removes runDir and the runs' directories beside it, except those that an agent holds or that a process
// has in its environment.
func Sweep(runDir string) {
	parent := filepath.Dir(runDir)
	siblings, _ := os.ReadDir(parent)
	var inUse map[string]bool
	for _, sibling := range siblings {
		run := filepath.Join(parent, sibling.Name())
		// A run that has only just begun is in no environment yet, since `jitonce run` has still to exec.
		if started, ours := Started(run); !ours || time.Since(started).Abs() < time.Second {
			continue
		}
		dir, err := os.Open(run)
		if err != nil {
			continue
		}
		if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && !isHeld(run) {
			if inUse == nil {
				inUse = runsInUse()
			}
			if !inUse[run] {
				_ = os.RemoveAll(run)
			}
		}
		dir.Close()
	}
}

func runsInUse() map[string]bool {
	inUse := map[string]bool{}
	for _, pid := range proc.All() {
		inUse[proc.EnvironmentOf(pid)(Variable)] = true
	}
	return inUse
}
