package proc

import (
	"errors"
	"io/fs"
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
	text, _ := readFile("/proc/sys/kernel/ns_last_pid")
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
	data, _ := readFile(path(pid, "environ"))
	text := "\x00" + string(data)
	return func(variable string) string {
		_, rest, _ := strings.Cut(text, "\x00"+variable+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return value
	}
}

// readFile is os.ReadFile in less than half the system calls, which counts in a scan of every process.
func readFile(name string) ([]byte, error) {
	descriptor, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer func() { _ = unix.Close(descriptor) }()
	for data := make([]byte, 0, 512); ; {
		if len(data) == cap(data) {
			data = slices.Grow(data, 8*len(data))
		}
		switch count, err := unix.Read(descriptor, data[len(data):cap(data)]); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: name, Err: err}
		case count == 0:
			return data, nil
		default:
			data = data[:len(data)+count]
		}
	}
}
