package client

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/config"
)

// ListenerDescriptor is where an agent finds its socket.
const ListenerDescriptor = 3

// StayVariable is set for an agent that must not exit when it is idle, because it has a keeper. See spawnAgent.
const StayVariable = config.InternalPrefix + "STAY"

// A keeper restarts an agent that was killed, but not one that keeps crashing.
const maxStarts = 8

// spawnArgs is all that the forks need to become an agent. It is prepared beforehand, since they cannot allocate.
type spawnArgs struct {
	arguments, environment []*byte
	directory              *byte
	null, listener         uintptr
	inherited              []uintptr // the descriptors to close
	everyCPU               unix.CPUSet
	limits                 agentLimits
	keeper                 bool
}

// spawnAgent starts an agent that shares nothing with this process: no session, descriptor, working directory,
// CPU binding, umask or soft limit, and no variable but those given.
//
// Nor may it be a child. This process may go on to be the program, and a program that waits for all its children
// would wait for ever, since the agent stays until the program ends. So an intermediate process forks the agent and
// exits, which leaves an orphan. Two kinds of process would adopt that orphan themselves:
//
//   - A subreaper gives up that role for the moment.
//   - PID 1 cannot, so there the intermediate stays as the agent's parent, and is called its keeper. It is cloned
//     with no exit signal, which hides it from wait(). An exec would undo that, so os/exec cannot do this job.
func spawnAgent(path string, listener *os.File, variables []string) error {
	binary, err := os.Executable()
	if err == nil {
		err = unix.Access(binary, unix.X_OK) // Nobody would hear of a failed exec.
	}
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", binary, err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()

	s := &spawnArgs{null: null.Fd(), listener: listener.Fd(), inherited: descriptorsAbove(ListenerDescriptor)}
	if s.arguments, err = syscall.SlicePtrFromStrings([]string{binary, "agent", path}); err != nil {
		return err
	}
	// The agent mostly waits. Go would start threads for every core, and they count against a job's limits.
	environment := append([]string{"GOMAXPROCS=2"}, variables...)
	if s.keeper = os.Getpid() == 1; s.keeper {
		environment = append(environment, StayVariable+"=1")
	}
	s.environment, _ = syscall.SlicePtrFromStrings(environment)
	s.directory, _ = syscall.BytePtrFromString("/")
	// A launcher binds each rank to a core that the rank keeps busy. The job's cpuset still applies.
	s.everyCPU.Fill()
	s.limits = currentLimits()

	var isSubreaper int32
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&isSubreaper)), 0)
	if isSubreaper != 0 {
		_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }()
	}
	if err := s.start(); err != nil {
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

// start forks with all signals blocked, so that no Go handler runs in a fork.
// The agent's runtime unblocks those that it needs.
func (s *spawnArgs) start() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	pid, errno := s.forkTwice()
	if errno != 0 {
		return errno
	}
	var status syscall.WaitStatus
	if !s.keeper {
		_, _ = syscall.Wait4(int(pid), &status, 0, nil)
	}
	if status.ExitStatus() > 0 {
		return syscall.Errno(status.ExitStatus())
	}
	return nil
}

// forkTwice returns the pid of the intermediate process, whose exit status is the errno of its own fork.
// The forks have no Go runtime, so they may make raw system calls and nothing else.
//
//go:nosplit
//go:norace
func (s *spawnArgs) forkTwice() (uintptr, syscall.Errno) {
	exitSignal := uintptr(unix.SIGCHLD)
	if s.keeper {
		exitSignal = 0
	}
	pid, errno := call(unix.SYS_CLONE, exitSignal, 0, 0)
	if pid != 0 {
		return pid, errno
	}
	_, _ = call(unix.SYS_SETSID, 0, 0, 0)
	_, _ = call(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(s.everyCPU), uintptr(unsafe.Pointer(&s.everyCPU)))
	_, _ = call(unix.SYS_UMASK, 0o077, 0, 0)
	for i := range limitedResources {
		_, _ = call(unix.SYS_SETRLIMIT, uintptr(limitedResources[i]), uintptr(unsafe.Pointer(&s.limits.resources[i])), 0)
	}
	_, _ = call(unix.SYS_CHDIR, uintptr(unsafe.Pointer(s.directory)), 0, 0)
	for standard := range uintptr(ListenerDescriptor) {
		_, _ = call(unix.SYS_DUP3, s.null, standard, 0)
	}
	_, _ = call(unix.SYS_DUP3, s.listener, ListenerDescriptor, 0)
	_, _ = call(unix.SYS_FCNTL, ListenerDescriptor, unix.F_SETFD, 0) // If it had that number, dup3 did nothing.
	for _, descriptor := range s.inherited {
		_, _ = call(unix.SYS_CLOSE, descriptor, 0, 0)
	}
	// A keeper holds the socket open across restarts, so no `jitonce attach` needs to start an agent for PID 1 to adopt.
	for range maxStarts {
		if pid, errno = call(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0); pid == 0 {
			_, errno = call(unix.SYS_EXECVE, uintptr(unsafe.Pointer(s.arguments[0])),
				uintptr(unsafe.Pointer(&s.arguments[0])), uintptr(unsafe.Pointer(&s.environment[0])))
		}
		if errno != 0 || !s.keeper {
			break
		}
		_, _ = call(unix.SYS_WAIT4, pid, 0, 0)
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
