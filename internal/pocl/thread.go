package pocl

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// A Thread is one on which PoCL has missed.
type Thread struct{ PID, ID int }

// Watch returns a function that is false if the thread sleeps, waits for no linker, and has used no CPU since the last call.
// Use of the CPU proves no compile, but its absence shows that there is none.
func (t Thread) Watch() (isWorking func() bool) {
	const state, userTime, childSystemTime = 0, 11, 14 // counted from after the name
	directory := fmt.Sprintf("/proc/%d/task/%d", t.PID, t.ID)
	var used string
	return func() bool {
		stat, err := os.ReadFile(directory + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= childSystemTime {
			threadEnded := errors.Is(err, fs.ErrNotExist) && exists(fmt.Sprintf("/proc/%d", t.PID))
			return !threadEnded
		}
		before := used
		used = strings.Join(fields[userTime:childSystemTime+1], " ")
		children, _ := os.ReadFile(directory + "/children")
		return used != before || fields[state] != "S" || len(children) > 0
	}
}

// Threads are those of a node that are at work in PoCL's compiler. Others of their process may be queued for its lock.
// The zero value is empty, and any goroutine may use it.
type Threads struct {
	mutex  sync.Mutex
	atWork map[Thread]bool
}

// SetAtWork adds or removes a thread.
func (t *Threads) SetAtWork(thread Thread, atWork bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.atWork == nil {
		t.atWork = map[Thread]bool{}
	}
	if t.atWork[thread] = true; !atWork {
		delete(t.atWork, thread)
	}
}

// AnyAtWork reports whether a process has such a thread.
func (t *Threads) AnyAtWork(pid int) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for thread := range t.atWork {
		if thread.PID == pid {
			return true
		}
	}
	return false
}
