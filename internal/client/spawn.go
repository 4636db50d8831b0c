package client

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ListenerDescriptor is where an agent finds its socket.
const ListenerDescriptor = 3

// A birth is all that the forks need to become an agent, prepared because they cannot allocate.
type birth struct {
	arguments, environment []*byte
	directory              *byte
	null, listener         uintptr
	unwanted               []uintptr
	everyCPU               unix.CPUSet
}

// spawnAgent starts an agent that shares nothing with this process: no session, descriptor, working directory,
// environment or CPU binding. Nor is it a child, since this process may go on to be the program.
func spawnAgent(path string, listener *os.File) error {
	binary, err := os.Executable()
	if err == nil {
		err = unix.Access(binary, unix.X_OK) // nobody would hear of a failed exec
	}
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", binary, err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()

	b := &birth{null: null.Fd(), listener: listener.Fd(), unwanted: descriptorsAbove(ListenerDescriptor)}
	if b.arguments, err = syscall.SlicePtrFromStrings([]string{binary, "agent", path}); err != nil {
		return err
	}
	// It mostly waits, and threads count against a job's limits.
	b.environment, _ = syscall.SlicePtrFromStrings([]string{"GOMAXPROCS=2"})
	b.directory, _ = syscall.BytePtrFromString("/")
	// A launcher binds each rank to a core that the rank keeps busy. The job's cpuset still applies.
	b.everyCPU.Fill()
	if err := b.give(); err != nil {
		return fmt.Errorf("cannot start the agent: %w", err)
	}
	return nil
}

func descriptorsAbove(last int) (found []uintptr) {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, item := range open {
		if descriptor, err := strconv.Atoi(item.Name()); err == nil && descriptor > last {
			found = append(found, uintptr(descriptor))
		}
	}
	return found
}

// give blocks signals, so that no Go handler runs in a fork. The agent's runtime unblocks those that it needs.
func (b *birth) give() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	pid, errno := b.forkTwice()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		return errno
	}
	var status syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(int(pid), &status, 0, nil); err != syscall.EINTR { //nolint:errorlint // a bare errno
			break
		}
	}
	if status.ExitStatus() > 0 {
		return syscall.Errno(status.ExitStatus())
	}
	return nil
}

// forkTwice returns the pid of the process in between, whose status is the errno of its own fork.
// Go can only fork and exec, and a second start of the binary would cost as much as all the rest of `jitonce run`.
// The forks have no Go runtime: they may make raw system calls and nothing else.
//
//go:nosplit
//go:norace
func (b *birth) forkTwice() (uintptr, syscall.Errno) {
	pid, errno := call(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if pid != 0 {
		return pid, errno
	}
	_, _ = call(unix.SYS_SETSID, 0, 0, 0)
	_, _, _ = syscall.RawSyscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(b.everyCPU), uintptr(unsafe.Pointer(&b.everyCPU)))
	_, _, _ = syscall.RawSyscall(unix.SYS_CHDIR, uintptr(unsafe.Pointer(b.directory)), 0, 0)
	for standard := range uintptr(ListenerDescriptor) {
		_, _ = call(unix.SYS_DUP3, b.null, standard, 0)
	}
	_, _ = call(unix.SYS_DUP3, b.listener, ListenerDescriptor, 0)
	_, _ = call(unix.SYS_FCNTL, ListenerDescriptor, unix.F_SETFD, 0) // it may have had that number already
	for _, descriptor := range b.unwanted {
		_, _ = call(unix.SYS_CLOSE, descriptor, 0, 0)
	}
	if pid, errno = call(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0); pid == 0 {
		_, _, errno = syscall.RawSyscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(b.arguments[0])),
			uintptr(unsafe.Pointer(&b.arguments[0])), uintptr(unsafe.Pointer(&b.environment[0])))
	}
	for {
		_, _ = call(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	}
}

//go:nosplit
//go:norace
func call(number, first, second, third uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall(number, first, second, third)
	return result, errno
}
