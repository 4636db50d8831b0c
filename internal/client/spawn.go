package client

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ListenerDescriptor is where an agent finds its socket.
const ListenerDescriptor = 3

func spawnAgent(path string, listener *os.File, viaMiddleman bool) error {
	if !viaMiddleman {
		return Detach(path, listener)
	}
	pid, err := spawnSelf(listener, nil, "detach", path)
	if err != nil {
		return err
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; err == syscall.EINTR; { //nolint:errorlint // a bare errno
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if err == nil && status != 0 {
		return fmt.Errorf("the agent's starter ended with status %#x", status)
	}
	return nil
}

// Detach starts an agent that shares nothing with this process, which should then exit:
// no session, descriptor, working directory, environment or CPU binding.
func Detach(path string, listener *os.File) error {
	inherited, _ := os.ReadDir("/proc/self/fd")
	for _, item := range inherited {
		if descriptor, err := strconv.Atoi(item.Name()); err == nil {
			syscall.CloseOnExec(descriptor)
		}
	}
	// A launcher binds each rank to a core that the rank keeps busy. The job's cpuset still applies.
	runtime.LockOSThread()
	var everywhere unix.CPUSet
	everywhere.Fill()
	_ = unix.SchedSetaffinity(0, &everywhere)
	_, err := spawnSelf(listener, &syscall.SysProcAttr{Setsid: true}, "agent", path)
	return err
}

func spawnSelf(listener *os.File, attributes *syscall.SysProcAttr, arguments ...string) (int, error) {
	binary, err := os.Executable()
	if err != nil {
		return 0, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	return syscall.ForkExec(binary, append([]string{binary}, arguments...), &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2"}, // it mostly waits, and threads count against a job's limits
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), listener.Fd()},
		Sys:   attributes,
	})
}
