package host

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Lock takes an exclusive lock on a local file or directory, which lasts until that is closed.
// It is false only if another process has held the lock for the whole timeout, as a stopped one would.
// These locks only save work, so on a filesystem that has none it succeeds at once.
func Lock(file *os.File, timeout time.Duration) bool {
	// The pauses are counted, because the clock also runs while a scheduler has the whole job suspended.
	const pause = 2 * time.Millisecond
	for left := timeout; errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); left -= pause {
		if left <= 0 {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
