package dir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// An NFS client asks its server whether a file or directory has changed each time that it is opened, and this package
// relies on that. The mount option nocto turns it off: listings are then up to a minute old, so waiters see no beat,
// and a file may seem to be as short as it was half way through being written.

// hasNoctoMount does not ask which mount holds the store, since revalidate only costs another request on the others.
func hasNoctoMount() bool {
	mounts, _ := os.ReadFile("/proc/self/mounts")
	return bytes.Contains(mounts, []byte(",nocto"))
}

// revalidate has the client ask its server, which it can be made to do from Linux 4.11 on.
func revalidate(descriptor int) {
	var stat unix.Statx_t
	_ = unix.Statx(descriptor, "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat)
}

// goneIfStale translates how NFS says that another node has removed a file which this one had looked up.
func goneIfStale(err error) error {
	if errors.Is(err, syscall.ESTALE) {
		return fs.ErrNotExist
	}
	return err
}
