package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// All lists the pids that this process can see, less those of kernel threads, which are most of a node's.
func All() []int {
	const kthreadd = 2
	all := numberedEntries("/proc")
	if stat, err := Find(kthreadd); err != nil || stat.flags&flagKernelThread == 0 { // A pid namespace has none.
		return all
	}
	kernel := listedChildren(kthreadd)
	slices.Sort(kernel)
	return slices.DeleteFunc(all, func(pid int) bool {
		_, isKernels := slices.BinarySearch(kernel, pid)
		return isKernels
	})
}

// StartedAfter lists at least the processes that started after the one with this pid.
// Pids rise until they wrap round, so those are the pids between it and the last one that the kernel gave out.
func StartedAfter(pid int) (later []int) {
	const fewEnoughToTry = 64 // Trying this many is cheaper than listing a node with thousands of kernel threads.
	text, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	last, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		last = os.Getpid()
	}
	if err != nil || last < pid || last-pid > fewEnoughToTry {
		return slices.DeleteFunc(All(), func(other int) bool { return other <= pid && last >= pid })
	}
	for other := pid + 1; other <= last; other++ {
		if !errors.Is(unix.Kill(other, 0), unix.ESRCH) {
			later = append(later, other)
		}
	}
	return later
}

// Environ returns the NAME=VALUE pairs that a process started with. Another user's process has none.
func Environ(pid int) []string { return readWords(path(pid, "environ")) }

// EnvironmentOf returns a getenv for the process's Environ.
func EnvironmentOf(pid int) func(variable string) string {
	pairs := Environ(pid)
	return func(variable string) string {
		for _, pair := range pairs {
			if name, value, _ := strings.Cut(pair, "="); name == variable {
				return value
			}
		}
		return ""
	}
}

// Arguments returns the process's command line.
func (id ID) Arguments() []string { return readWords(path(id.PID, "cmdline")) }

func readWords(file string) []string {
	data, _ := os.ReadFile(file)
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}
