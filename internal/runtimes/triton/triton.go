// Package triton tells the hooks whether kernels in Triton's default cache came with the container's image.
//
// That cache is in the home, where the nodes of a cluster damage each other's files, so it is usually passed over.
// An image's copy is safe, and may be all that spares a job its compiles.
package triton

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/protocol"
)

// Verbs has `triton-shipped`, which asks about the directory of one kernel.
func Verbs(*agent.Conn) map[string]agent.Handler {
	shipped := func(_ context.Context, request protocol.Frame) (protocol.Frame, error) {
		if isShipped(filepath.Clean(request.Fields["path"])) {
			return agent.OK(protocol.Fields{"shipped": "yes"}), nil
		}
		return agent.OK(nil), nil
	}
	return map[string]agent.Handler{"triton-shipped": shipped}
}

// isShipped is true of a directory that is mounted read-only, as in Apptainer, or that is on the node's own storage
// and older than the container.
func isShipped(directory string) bool {
	var mount unix.Statfs_t
	info, err := os.Stat(directory)
	if err != nil || unix.Statfs(directory, &mount) != nil {
		return false
	}
	if mount.Flags&unix.ST_RDONLY != 0 {
		return true
	}
	filesystem, err := host.FilesystemOf(directory)
	return err == nil && !filesystem.Shared && info.ModTime().Before(containerStart())
}

// containerStart is when process 1 began. It is the zero time if that process is hidden.
func containerStart() time.Time {
	const tick = 10 * time.Millisecond
	var uptime unix.Timespec
	first, err := proc.Find(1)
	if err != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(first.Start)*tick - time.Duration(uptime.Nano()))
}
