package host

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/jitonce/jitonce/internal/node/proc"
)

// Self names this process among those of all nodes, as PIDSPACE-PID.
func Self() string { return PIDSpace() + "-" + strconv.Itoa(os.Getpid()) }

// HasEnded takes a name that starts as Self's do, and reports whether that process ran here and has ended.
// A pid means nothing on another node.
func HasEnded(name string) bool {
	rest, here := strings.CutPrefix(name, PIDSpace()+"-")
	text, _, _ := strings.Cut(rest, "-")
	pid, err := strconv.Atoi(text)
	if !here || err != nil || pid <= 0 {
		return false
	}
	stat, err := proc.Find(pid)
	// /proc can hide other users' processes, but signal 0 still finds them.
	return (err != nil || stat.Ended()) && !errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
}
