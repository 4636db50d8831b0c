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

// Wait returns when the process has ended. From Linux 5.3 on, it takes no CPU from the job meanwhile.
func (id ID) Wait() {
	if descriptor, err := unix.PidfdOpen(id.PID, 0); err == nil {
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
