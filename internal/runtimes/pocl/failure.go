package pocl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"
)

// When a compile fails, PoCL calls nothing that the shim sees, and peers would wait for a file that never comes.
// So the agent polls each compile. It has failed if its build log shows an error, or if it has been idle for a while.
const (
	pollInterval = 100 * time.Millisecond
	maxIdlePolls = 10
	// A compile that has worked for long is polled less often: after an eighth of its time so far, up to this.
	slowestPoll = time.Second
)

// watchForFailure abandons the ticket if the compile fails, and sets c.stop.
func (c *compile) watchForFailure(connection context.Context, compiler thread) {
	ctx, cancel := context.WithCancel(connection)
	ended := make(chan struct{})
	open := true
	c.stop = func() bool {
		cancel()
		<-ended
		return open
	}
	go func() {
		defer close(ended)
		defer compiler.setBusy(false)
		isWorking, began := compiler.watch(), time.Now()
		for idlePolls := 0; open; {
			pause := pollInterval
			if idlePolls == 0 {
				pause = min(max(pause, time.Since(began)/8), slowestPoll)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			compiler.setBusy(isWorking())
			if idlePolls++; hasBusyThread(compiler.pid) {
				idlePolls = 0
			}
			if c.file.HasFailed() || idlePolls >= maxIdlePolls {
				c.ticket.Abandon("the build failed")
				open = false
			}
		}
	}()
}

// A thread is one on which PoCL has missed a file.
type thread struct{ pid, id int }

// watch returns a function that is false if the thread sleeps, waits for no linker, and has used no CPU since
// the last call. A thread that uses the CPU may be doing anything, but one that does not is not compiling.
func (t thread) watch() (isWorking func() bool) {
	const state, userTime, childSystemTime = 0, 11, 14 // fields of /proc/PID/stat, counted from after the name
	directory := fmt.Sprintf("/proc/%d/task/%d", t.pid, t.id)
	var used string
	return func() bool {
		stat, err := os.ReadFile(directory + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= childSystemTime {
			threadEnded := errors.Is(err, fs.ErrNotExist) && exists(fmt.Sprintf("/proc/%d", t.pid))
			return !threadEnded
		}
		before := used
		used = strings.Join(fields[userTime:childSystemTime+1], " ")
		children, _ := os.ReadFile(directory + "/children")
		return used != before || fields[state] != "S" || len(children) > 0
	}
}

// busyThreads is the set of this node's threads that are at work in PoCL's compiler. That has one lock for each
// process, so a compile that sleeps while another thread of its process is busy may only be waiting its turn.
var busyThreads sync.Map

func (t thread) setBusy(busy bool) {
	if busy {
		busyThreads.Store(t, nil)
	} else {
		busyThreads.Delete(t)
	}
}

func hasBusyThread(pid int) bool {
	for busy := range busyThreads.Range {
		if busy.(thread).pid == pid {
			return true
		}
	}
	return false
}
