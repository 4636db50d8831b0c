// Package crash tells whether a process that ended while it loaded an entry crashed, or was killed from outside.
package crash

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	// /proc shows a dying process's status only until its parent reaps it. That takes at least as long as freeing its
	// memory, which for a JIT runtime is a few milliseconds, so polling must be quicker than that.
	quickInterval = time.Millisecond
	quickFor      = 10 * time.Second // a load that takes longer is looked at less often
	slowInterval  = 20 * time.Millisecond
	// At most this many processes are polled that quickly. More share the same number of looks, so that the ranks of
	// a large node do not lose a core to the agent while they all load.
	quickWatchers = 4
)

// pollers counts the watchers that are polling.
var pollers atomic.Int64

func pollInterval(loadingFor time.Duration) time.Duration {
	interval := max(quickInterval, quickInterval*time.Duration(pollers.Load())/quickWatchers)
	if loadingFor > quickFor {
		return max(interval, slowInterval)
	}
	return interval
}

// ExitWatcher learns how a process that is not our child ends.
//
// From Linux 6.15 a pidfd keeps the status. Older kernels show it only until the parent reaps the process,
// which can be before we see its connection close, so there the watcher polls /proc during a load.
type ExitWatcher struct {
	id    proc.ID
	pidfd int // negative where it would not keep the status
	// killsBefore is the node's count of out-of-memory kills when the watch began. It is only needed without a pidfd.
	killsBefore string

	mutex   sync.Mutex
	status  unix.WaitStatus
	known   bool
	since   time.Time // when the current load began; zero between loads
	polling bool
}

// NewExitWatcher must be called while the process lives.
func NewExitWatcher(pid int) *ExitWatcher {
	stat, _ := proc.Find(pid)
	w := &ExitWatcher{id: stat.ID, pidfd: -1}
	if pidfdKeepsStatus() {
		if fd, opened := proc.OpenPidfd(pid); opened {
			w.pidfd = fd
		}
	}
	if w.pidfd < 0 {
		w.killsBefore = outOfMemoryKills()
	}
	return w
}

// Close releases the watcher.
func (w *ExitWatcher) Close() {
	w.Loading(false)
	if w.pidfd >= 0 {
		_ = unix.Close(w.pidfd)
	}
}

// Loading says whether the process is loading an entry, which is when its end matters.
func (w *ExitWatcher) Loading(loading bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.since = (time.Time{}); loading && w.pidfd < 0 {
		w.since = time.Now()
		if !w.polling {
			w.polling = true
			go w.keepPolling()
		}
	}
}

// Crash says how the process crashed, given that its connection has just closed. It returns false if the
// process lives on, ended by choice, or was killed from outside.
func (w *ExitWatcher) Crash() (string, bool) {
	if w.id.PID == 0 { // it is in another pid namespace
		return "", false
	}
	alive := w.poll()
	w.mutex.Lock()
	status, known := w.status, w.known
	w.mutex.Unlock()
	if !known && !alive && w.pidfd >= 0 {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		known = unix.IoctlPidfdInfo(w.pidfd, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
		status = unix.WaitStatus(info.Exit_code)
	}
	switch {
	case known:
		return describeCrash(status)
	case alive, w.pidfd < 0 && outOfMemoryKills() != w.killsBefore:
		return "", false
	default: // The status was missed. Taking a kill for a crash costs one compile; the reverse would crash every later job.
		return "died", true
	}
}

// outOfMemoryKills returns the kernel's count of them, those in control groups included, or "" before Linux 4.13.
func outOfMemoryKills() string {
	counters, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func describeCrash(status unix.WaitStatus) (string, bool) {
	faults := []unix.Signal{unix.SIGSEGV, unix.SIGABRT, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP}
	const llvmFatal, loaderFatal = 1, 127
	switch {
	case status.Signaled() && slices.Contains(faults, status.Signal()):
		return "died of " + unix.SignalName(status.Signal()), true
	case status.ExitStatus() == llvmFatal || status.ExitStatus() == loaderFatal:
		return "exited with a fatal error", true
	}
	return "", false
}

func (w *ExitWatcher) keepPolling() {
	pollers.Add(1)
	defer pollers.Add(-1)
	for interval := pollInterval(0); ; {
		time.Sleep(interval)
		w.mutex.Lock()
		if w.since.IsZero() || w.known {
			w.polling = false
			w.mutex.Unlock()
			return
		}
		interval = pollInterval(time.Since(w.since))
		w.mutex.Unlock()
		w.poll()
	}
}

// poll notes the status of a process that is dying, and reports whether it is alive.
func (w *ExitWatcher) poll() bool {
	stat, err := w.id.Stat()
	if err == nil && stat.Exiting() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		// The flag is set a moment before the status, so a zero may yet change.
		if stat.Status != 0 || stat.State == 'Z' || stat.State == 'X' {
			w.status, w.known = stat.Status, true
		}
	}
	return err == nil
}

var pidfdKeepsStatus = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || (major == 6 && minor >= 15)
})
