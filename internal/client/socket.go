package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
)

// dialTimeout bounds each wait for an agent, which on a crowded node can be slow to get a core.
const dialTimeout = 20 * time.Second

// socketPath names the one agent that may serve this process: the same build,
// in the same job step, with the same view of files and processes, under the same hard limits,
// and with the same way to reach remote stores.
func socketPath(scratch string, serverVariables []string) string {
	binary, _ := os.Executable()
	var stat unix.Stat_t
	_ = unix.Stat(binary, &stat)
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	groups, _ := os.Getgroups()
	scope := fmt.Sprint(binary, stat.Size, stat.Mtim, host.StepScope(), host.PIDSpace(), mounts, os.Getegid(), groups,
		currentLimits(), serverVariables)
	return filepath.Join(scratch, "agents", fmt.Sprintf("%016x.sock", xxhash.Sum64String(scope)))
}

// A socketDir is the open directory of an agent's socket. Whoever adds or removes a socket locks it.
type socketDir struct {
	*os.File
	socket string
}

func openSocketDir(socket string) (socketDir, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return socketDir{}, err
	}
	dir, err := os.Open(filepath.Dir(socket))
	return socketDir{dir, socket}, err
}

// RemoveSocket is for an agent that is about to exit. It leaves a socket that is not the one which
// that agent was given, since a cleaner may have removed that one and another agent taken its name.
func RemoveSocket(socket string, own os.FileInfo) {
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return
	}
	defer dir.Close()
	if host.Lock(dir, dialTimeout) {
		if current, err := os.Lstat(socket); err == nil && os.SameFile(current, own) {
			_ = os.Remove(socket)
		}
	}
}

// address returns the socket's address. One holds only 107 bytes, so a longer path goes through the open directory.
func (d socketDir) address() *unix.SockaddrUnix {
	if len(d.socket) < len(unix.RawSockaddrUnix{}.Path) {
		return &unix.SockaddrUnix{Name: d.socket}
	}
	return &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", d.Fd(), filepath.Base(d.socket))}
}

func (d socketDir) connect() (*os.File, error) {
	return newSocket(func(socket int) error {
		limit := unix.NsecToTimeval(dialTimeout.Nanoseconds())
		_ = unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit)
		_ = unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit)
		for {
			if err := unix.Connect(socket, d.address()); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

func (d socketDir) listen() (*os.File, error) {
	_ = os.RemoveAll(d.socket) // A killed agent leaves its socket behind.
	return newSocket(func(socket int) error {
		if err := unix.Bind(socket, d.address()); err != nil {
			return err
		}
		return unix.Listen(socket, 4096)
	})
}

func newSocket(prepare func(socket int) error) (*os.File, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := prepare(socket); err != nil {
		unix.Close(socket)
		return nil, err
	}
	return os.NewFile(uintptr(socket), "the agent's socket"), nil
}

// dial connects to the agent and says hello, sending along any descriptors.
// If it has to start the agent, it makes the listening socket itself, so it need not wait for the agent to be ready.
func dial(hello Hello, descriptors ...int) (*os.File, error) {
	if hello.scratch == "" {
		return nil, errors.New(hello.Warning)
	}
	dir, err := openSocketDir(socketPath(hello.scratch, hello.serverVariables))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	connection, err := dir.connect()
	if err != nil && !errors.Is(err, unix.EAGAIN) { // EAGAIN is the time-out of an agent that is there, but stuck.
		connection, err = dir.connectOrStart(forAgent(hello.serverVariables))
	}
	if err != nil {
		return nil, err
	}
	var rights []byte
	if len(descriptors) > 0 {
		rights = unix.UnixRights(descriptors...)
	}
	message := hello.encode()
	sent, err := unix.SendmsgN(int(connection.Fd()), message, rights, nil, unix.MSG_NOSIGNAL)
	if err == nil && sent < len(message) {
		_, err = connection.Write(message[sent:])
	}
	if err != nil {
		connection.Close()
		return nil, err
	}
	return connection, nil
}

func (d socketDir) connectOrStart(variables []string) (*os.File, error) {
	if !host.Lock(d.File, dialTimeout) {
		return nil, fmt.Errorf("a stopped process has locked %s", d.Name())
	}
	// Another rank may have started an agent while this one waited for the lock.
	if connection, err := d.connect(); err == nil {
		return connection, nil
	}
	listener, err := d.listen()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := spawnAgent(d.socket, listener, variables); err != nil {
		return nil, err
	}
	return d.connect()
}
