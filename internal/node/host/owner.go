package host

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// OwnerOfNewFiles returns the uid that this user's files get in a directory, which it learns by making one.
// That is not the user's own where a file server maps users to another, as NFS does under root_squash and all_squash.
func OwnerOfNewFiles(dir string) (uid uint32, known bool) {
	path := filepath.Join(dir, fmt.Sprintf("owner.%016x.tmp", rand.Uint64()))
	file, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return 0, false
	}
	var stat unix.Stat_t
	err = unix.Fstat(file, &stat)
	_, _ = unix.Close(file), unix.Unlink(path) // in this order, or NFS would keep the file under another name
	return stat.Uid, err == nil
}

// IsOurs reports whether the files that uid owns in a directory are this user's or root's.
func IsOurs(uid uint32, dir string) bool {
	if uid == uint32(os.Geteuid()) || uid == 0 {
		return true
	}
	ours, known := OwnerOfNewFiles(dir)
	return known && uid == ours
}

// IsMember reports whether this user is in a group.
func IsMember(gid uint32) bool {
	groups, _ := os.Getgroups()
	return int(gid) == os.Getegid() || slices.Contains(groups, int(gid))
}
