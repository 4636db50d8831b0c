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
	if stat, err := Find(kthreadd); err != nil || stat.flags&flagKernelThread == 0 { // in a pid namespace
		return all
	}
	kernel := listedChildren(kthreadd)
	slices.Sort(kernel)
	return slices.DeleteFunc(all, func(pid int) bool {
		_, isKernels := slices.BinarySearch(kernel, pid)
		return isKernels
	})
}

// StartedAfter lists pids among which are those of all processes that started after the one with this pid.
func StartedAfter(pid int) (later []int) {
	const fewEnoughToTry = 64 // listing costs more, on a node with thousands of kernel threads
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

// EnvironmentOf looks variables up in the environment that a process started with. Another user's has none.
func EnvironmentOf(pid int) func(variable string) string {
	data, _ := os.ReadFile(path(pid, "environ"))
	text := "\x00" + string(data)
	return func(variable string) string {
		_, rest, _ := strings.Cut(text, "\x00"+variable+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return value
	}
}
