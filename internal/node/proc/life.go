package proc

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Ended reports whether all that is left of the process is its status.
func (s Stat) Ended() bool { return s.State == 'Z' && s.Threads <= 1 }

// Runs reports whether this very process has not ended.
func (id ID) Runs() bool {
	stat, err := id.Stat()
	return err == nil && !stat.Ended()
}

// WaitsForChild reports whether one of the process's threads sleeps in wait(2) or the like.
func (id ID) WaitsForChild() bool {
	return slices.ContainsFunc(numberedEntries(path(id.PID, "task")), func(tid int) bool {
		function, _ := os.ReadFile(taskPath(id.PID, tid, "wchan"))
		return string(function) == "do_wait"
	})
}

// DescriptorLimit is this process's `ulimit -n`.
func DescriptorLimit() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30))
}

// OpenPidfd returns a descriptor for a process, if the kernel has those and there is one to spare. A pidfd only saves
// polling, so those take at most an eighth of the limit. Linux gives out the lowest free number, which needs no count.
func OpenPidfd(pid int) (descriptor int, opened bool) {
	descriptor, err := unix.PidfdOpen(pid, 0)
	if err == nil && descriptor >= DescriptorLimit()/8 {
		_ = unix.Close(descriptor)
		return -1, false
	}
	return descriptor, err == nil
}

// Wait returns when the process has ended. With a pidfd, it takes no CPU from the job meanwhile.
func (id ID) Wait() {
	if descriptor, opened := OpenPidfd(id.PID); opened {
		_ = unix.SetNonblock(descriptor, true)
		file := os.NewFile(uintptr(descriptor), "a pidfd")
		defer file.Close()
		if raw, err := file.SyscallConn(); err == nil && raw.Read(func(uintptr) bool { return !id.Runs() }) == nil {
			return
		}
	}
	for id.Runs() {
		time.Sleep(time.Second)
	}
}
