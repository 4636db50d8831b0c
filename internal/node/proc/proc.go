// Package proc reads other processes through /proc. It never stops or traces them.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Task flags, from the kernel's sched.h.
const (
	flagExiting      = 0x4
	flagForkNoExec   = 0x40
	flagKernelThread = 0x200000
)

// clockTick is the unit of times in /proc, which is the same on every Linux that Go runs on.
const clockTick = 10 * time.Millisecond

// ErrGone means that the process has ended, whether or not another has taken its pid.
var ErrGone = errors.New("no such process")

// ID names a process for good: pids are reused, but not with the same start time.
type ID struct {
	PID   int
	Start uint64
}

// Stat is the state of one process or thread.
type Stat struct {
	ID
	Name       string
	State      byte
	Parent     int
	Threads    int
	Faults     uint64
	CPU        time.Duration   // used so far, with that of the children that it has waited for
	Status     unix.WaitStatus // meaningful once Exiting
	ExitSignal unix.Signal     // what its parent gets when it ends
	flags      uint64
}

// Exiting reports whether the task is on its way out, or is a zombie.
func (s Stat) Exiting() bool { return s.flags&flagExiting != 0 }

// Forked reports whether the process was forked and has not run exec since.
func (s Stat) Forked() bool { return s.flags&flagForkNoExec != 0 }

// Find returns the state of the process that has this pid now.
func Find(pid int) (Stat, error) { return readStat(path(pid, "stat")) }

// Stat returns the state of this very process.
func (id ID) Stat() (Stat, error) {
	stat, err := Find(id.PID)
	if err == nil && stat.ID != id {
		return Stat{}, ErrGone
	}
	return stat, err
}

// Kill sends SIGKILL to this very process.
func (id ID) Kill() error {
	process, err := os.FindProcess(id.PID) // holds a pidfd where the kernel has them
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if _, err := id.Stat(); err != nil {
		return err
	}
	return process.Kill()
}

// Tree returns the process and its live descendants, parents first.
func (id ID) Tree() []Stat {
	root, err := id.Stat()
	if err != nil {
		return nil
	}
	children := childLister()
	tree := []Stat{root}
	seen := map[int]bool{root.PID: true}
	for i := 0; i < len(tree); i++ {
		for _, pid := range children(tree[i].PID) {
			if child, err := Find(pid); err == nil && child.Parent == tree[i].PID && !child.Exiting() && !seen[pid] {
				seen[pid] = true
				tree = append(tree, child)
			}
		}
	}
	return tree
}

// Children returns the process's children, including those that have ended and not been waited for.
func (id ID) Children() (children []Stat) {
	for _, pid := range childLister()(id.PID) {
		if child, err := Find(pid); err == nil {
			children = append(children, child)
		}
	}
	return children
}

func childLister() func(pid int) []int {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return scannedChildren()
	}
	return listedChildren
}

func listedChildren(pid int) []int {
	var children []int
	for _, tid := range numberedEntries(path(pid, "task")) {
		data, _ := os.ReadFile(taskPath(pid, tid, "children"))
		children = append(children, numbers(strings.Fields(string(data)))...)
	}
	return children
}

// scannedChildren serves kernels that were built without the children file.
func scannedChildren() func(int) []int {
	children := map[int][]int{}
	for _, pid := range All() {
		if stat, err := Find(pid); err == nil {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
	return func(pid int) []int { return children[pid] }
}

func readStat(file string) (Stat, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return Stat{}, ErrGone
	}
	if err != nil {
		return Stat{}, err
	}
	return parseStat(data)
}

func parseStat(data []byte) (Stat, error) {
	// The name may hold spaces and parentheses of its own.
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields := strings.Fields(string(data[end+1:]))
	const first, last = 3, 52 // as proc(5) numbers them
	if open < 0 || end < open || len(fields) <= last-first {
		return Stat{}, fmt.Errorf("unexpected process status %q", data)
	}
	field := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-first], 10, 64)
		return value
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data[:open])))
	return Stat{
		ID:         ID{PID: pid, Start: field(22)},
		Name:       string(data[open+1 : end]),
		State:      fields[0][0],
		Parent:     int(field(4)),
		flags:      field(9),
		Faults:     field(10),
		CPU:        time.Duration(field(14)+field(15)+field(16)+field(17)) * clockTick,
		Threads:    int(field(20)),
		ExitSignal: unix.Signal(field(38)),
		Status:     unix.WaitStatus(field(52)),
	}, nil
}

func numberedEntries(dir string) []int {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	names, _ := file.Readdirnames(0)
	return numbers(names)
}

func numbers(words []string) []int {
	var found []int
	for _, word := range words {
		if number, err := strconv.Atoi(word); err == nil {
			found = append(found, number)
		}
	}
	return found
}

func path(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func taskPath(pid, tid int, name string) string {
	return fmt.Sprintf("/proc/%d/task/%d/%s", pid, tid, name)
}
