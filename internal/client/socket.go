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

// patience bounds each wait for an agent, which on a crowded node can be slow to get a core.
const patience = 20 * time.Second

// socketPath names the one agent that may serve this process: the same build,
// in the same job step, with the same view of files and processes.
func socketPath(scratch string) string {
	binary, _ := os.Executable()
	var stat unix.Stat_t
	_ = unix.Stat(binary, &stat)
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	groups, _ := os.Getgroups()
	scope := fmt.Sprint(binary, stat.Size, stat.Mtim, host.StepScope(), host.PIDSpace(), mounts, os.Getegid(), groups)
	return filepath.Join(scratch, "agents", fmt.Sprintf("%016x.sock", xxhash.Sum64String(scope)))
}

// A Door is the directory of an agent's socket.
type Door struct {
	dir  *os.File
	path string
}

// OpenDoor makes the directory for the socket at path.
func OpenDoor(path string) (*Door, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	return &Door{dir, path}, err
}

// Close also unlocks the door.
func (d *Door) Close() { d.dir.Close() }

// Lock keeps others from adding or removing a socket. The directory is local, so flock works.
func (d *Door) Lock() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		err := unix.Flock(int(d.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil // where there are no locks, the worst outcome is a second agent
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("a stopped process has locked %s", d.dir.Name())
		}
	}
}

// address goes through the open directory when the path is too long for a socket.
func (d *Door) address() *unix.SockaddrUnix {
	if len(d.path) < len(unix.RawSockaddrUnix{}.Path) {
		return &unix.SockaddrUnix{Name: d.path}
	}
	return &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", d.dir.Fd(), filepath.Base(d.path))}
}

func (d *Door) connect() (*os.File, error) {
	return newSocket(func(socket int) error {
		limit := unix.NsecToTimeval(patience.Nanoseconds())
		_ = unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit)
		_ = unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit)
		for {
			if err := unix.Connect(socket, d.address()); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

func (d *Door) listen() (*os.File, error) {
	_ = os.RemoveAll(d.path) // a killed agent's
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
// The socket listens before the agent has started, so nobody waits for that.
func dial(hello Hello, descriptors ...int) (*os.File, error) {
	if hello.scratch == "" {
		return nil, errors.New(hello.Warning)
	}
	door, err := OpenDoor(socketPath(hello.scratch))
	if err != nil {
		return nil, err
	}
	defer door.Close()
	connection, err := door.connect()
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		connection, err = door.connectOrStart()
	}
	if err != nil {
		return nil, err
	}
	var rights []byte
	if len(descriptors) > 0 {
		rights = unix.UnixRights(descriptors...)
	}
	head := hello.frame().Head()
	sent, err := unix.SendmsgN(int(connection.Fd()), head, rights, nil, unix.MSG_NOSIGNAL)
	if err == nil && sent < len(head) {
		_, err = connection.Write(head[sent:])
	}
	if err != nil {
		connection.Close()
		return nil, err
	}
	return connection, nil
}

func (d *Door) connectOrStart() (*os.File, error) {
	if err := d.Lock(); err != nil {
		return nil, err
	}
	if connection, err := d.connect(); err == nil {
		return connection, nil
	}
	listener, err := d.listen()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := spawnAgent(d.path, listener); err != nil {
		return nil, err
	}
	return d.connect()
}
