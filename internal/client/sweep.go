package client

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
)

// SweepSockets removes the sockets that killed agents have left beside a living agent's own.
func SweepSockets(own string) {
	parent := filepath.Dir(own)
	// Where nodes share the directory, another node's socket looks dead too. That agent goes on serving its programs.
	minAge := time.Duration(0)
	if filesystem, _ := host.FilesystemOf(parent); filesystem.Shared {
		minAge = 7 * 24 * time.Hour
	}
	items, _ := os.ReadDir(parent)
	for _, item := range items {
		socket := filepath.Join(parent, item.Name())
		if item.Type() != fs.ModeSocket || socket == own {
			continue
		}
		if info, err := item.Info(); err == nil && (minAge == 0 || time.Since(info.ModTime()) > minAge) {
			removeIfDead(socket)
		}
	}
}

func removeIfDead(socket string) {
	file, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return
	}
	defer file.Close()
	// Without the lock, a new agent could take the name between the test and the removal.
	if dir := (socketDir{file, socket}); dir.isDead() && host.Lock(file, time.Second) && dir.isDead() {
		_ = os.Remove(socket)
	}
}

// isDead first connects with the wrong type of socket. On Linux a living agent's socket answers that with another
// error, and the agent is neither woken nor kept from exiting. A sandbox's kernel may not, so a real try confirms it.
func (d socketDir) isDead() bool { return d.refuses(unix.SOCK_DGRAM) && d.refuses(unix.SOCK_STREAM) }

func (d socketDir) refuses(socketType int) bool {
	probe, err := unix.Socket(unix.AF_UNIX, socketType|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	return errors.Is(unix.Connect(probe, d.address()), unix.ECONNREFUSED)
}
