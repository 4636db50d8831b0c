package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Futex commands, from the kernel's futex.h.
const (
	futexWait        = 0
	futexWaitBitset  = 9
	futexCommandMask = 0x7f
	futexPrivate     = 0x80
)

// Thread is what one thread was doing when it was read.
type Thread struct {
	PID, TID int
	Running  bool // or ready to
	Blocked  bool // in a system call; the fields below are zero otherwise
	Call     uint64
	Args     [6]uint64
	SP, PC   uint64
}

// Threads returns the process's threads, the main one first. It needs the right to trace the process.
func (id ID) Threads() ([]Thread, error) {
	var threads []Thread
	for _, tid := range numberedEntries(path(id.PID, "task")) {
		data, err := os.ReadFile(taskPath(id.PID, tid, "syscall"))
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		if err == nil {
			thread := parseSyscall(string(data))
			thread.PID, thread.TID = id.PID, tid
			threads = append(threads, thread)
		}
	}
	if len(threads) == 0 || threads[0].TID != id.PID {
		return nil, ErrGone
	}
	return threads, nil
}

// WaitsForever reports whether the thread waits, with no time-out, for another to wake it.
func (t Thread) WaitsForever() bool {
	command, timeout := t.Args[1]&futexCommandMask, t.Args[3]
	return t.Blocked && t.Call == unix.SYS_FUTEX && (command == futexWait || command == futexWaitBitset) && timeout == 0
}

// WaitIsPrivate reports whether only a thread of the same process can end a futex wait.
func (t Thread) WaitIsPrivate() bool { return t.Args[1]&futexPrivate != 0 }

// Nap reports whether the thread is in nanosleep(2) or the like, and returns the address of the time that it asked for.
func (t Thread) Nap() (timespec uint64, ok bool) {
	if t.Call == unix.SYS_NANOSLEEP {
		return t.Args[0], true
	}
	return t.Args[2], t.Call == unix.SYS_CLOCK_NANOSLEEP
}

// StackTop returns an address just above the stack of a thread other than the main one, or zero.
// glibc keeps a thread's record there, and tells the kernel of a list inside it.
func (t Thread) StackTop() uint64 {
	var head, size uintptr
	_, _, _ = unix.Syscall(unix.SYS_GET_ROBUST_LIST, uintptr(t.TID), uintptr(unsafe.Pointer(&head)), uintptr(unsafe.Pointer(&size)))
	return uint64(head)
}

// Reads reports whether the thread waits in read(2).
func (t Thread) Reads() bool { return t.Blocked && t.Call == unix.SYS_READ }

// Mark returns a text that stays the same for as long as the thread stays in this one wait.
// Page faults tell two visits apart; unlike context switches, a profiler's signals do not add to them.
// It returns false for a thread that is not asleep, such as one that a debugger has stopped.
func (t Thread) Mark() (string, bool) {
	stat, err := readStat(taskPath(t.PID, t.TID, "stat"))
	return fmt.Sprint(t.TID, t.Call, t.Args[:3], t.SP, stat.Faults), err == nil && stat.State == 'S'
}

// Wakeups counts the times that the thread has gone to sleep.
func (t Thread) Wakeups() string {
	data, _ := os.ReadFile(taskPath(t.PID, t.TID, "status"))
	_, rest, _ := strings.Cut(string(data), "\nvoluntary_ctxt_switches:")
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func parseSyscall(line string) Thread {
	var values [9]uint64
	words := strings.Fields(line)
	if len(words) != len(values) {
		return Thread{Running: line == "running\n"}
	}
	for i, word := range words {
		var err error
		if values[i], err = strconv.ParseUint(word, 0, 64); err != nil {
			return Thread{}
		}
	}
	return Thread{Blocked: true, Call: values[0], Args: [6]uint64(values[1:7]), SP: values[7], PC: values[8]}
}
