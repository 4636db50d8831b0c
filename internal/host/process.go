package host

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// ancestry yields the name and the first environment of each ancestor, nearest first.
type ancestry func(yield func(name string, env environment) bool)

func ancestors(yield func(string, environment) bool) {
	for pid := os.Getppid(); pid > 1; {
		process, found := FindProcess(pid)
		if !found || !yield(process.Name, EnvironmentOf(pid)) {
			return
		}
		pid = process.Parent
	}
}

// A Process is a pid, and the start time that tells it from a later process with that pid.
type Process struct {
	PID, Parent int
	Name        string
	start       string
}

// FindProcess looks up a process that has not ended.
func FindProcess(pid int) (Process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return parseStat(pid, string(stat))
}

func parseStat(pid int, stat string) (Process, bool) {
	const state, parent, threads, start = 0, 1, 17, 19 // counted from after the name, which can hold anything
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) <= start || (fields[state] == "Z" && fields[threads] == "1") {
		return Process{}, false
	}
	parentPID, err := strconv.Atoi(fields[parent])
	return Process{pid, parentPID, stat[open+1 : end], fields[start]}, err == nil
}

// Runs reports whether the process is still there.
func (p Process) Runs() bool {
	now, found := FindProcess(p.PID)
	return found && now.start == p.start
}

// EnvironmentOf looks variables up in the environment that a process started with. Another user's has none.
func EnvironmentOf(pid int) func(variable string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	text := "\x00" + string(data)
	return func(variable string) string {
		_, rest, _ := strings.Cut(text, "\x00"+variable+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return value
	}
}

var pidSpace = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	name, _ := os.Hostname()
	return fmt.Sprintf("%012x", xxhash.Sum64String(string(boot)+namespace+name)>>16)
})

// PIDSpace is equal for two processes only if a pid means the same to both.
func PIDSpace() string { return pidSpace() }
