package dir

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Check implements backend.Backend.
func (d *Dir) Check(_ context.Context, folder string, create bool) error {
	err := d.checkFolders(folder)
	if d.access != backend.Node {
		d.nocto.Store(hasNoctoMount()) // only now, since that first look may have woken an automounter
	}
	if isGone(err) && d.refreshLookup(d.path(folder)) {
		err = d.checkFolders(folder)
	}
	if isGone(err) && create {
		if err = d.mkdirAll(d.path(folder)); err == nil || d.refreshLookup(d.path(folder)) {
			err = d.checkFolders(folder)
		}
	}
	return err
}

// checkFolders refuses a store whose root or folder an untrusted user could write, since entries are code.
// It also notes who may read the folder.
func (d *Dir) checkFolders(folder string) error {
	var readers fs.FileMode
	for _, path := range []string{d.root, d.path(folder)} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return &fs.PathError{Op: "open", Path: path, Err: syscall.ENOTDIR}
		}
		if err := d.checkWriters(path, info); err != nil {
			return err
		}
		if d.vouched { // Pods with different uids share a volume through its group, so that keeps its access too.
			readers |= info.Mode() & 0o075
			d.readers.Store(uint32(readers))
		} else {
			readers = info.Mode() & 0o055
		}
	}
	d.readers.Store(uint32(readers))
	return nil
}

// openFile checks the open file itself, so that swapping a directory above it gains an attacker nothing.
func (d *Dir) openFile(name string, mustBeTrusted bool) (*os.File, int64, error) {
	file, err := d.openToRead(d.path(name), 0)
	if err != nil {
		return nil, 0, goneIfStale(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = backend.ErrNotAFile
	}
	if err == nil && mustBeTrusted {
		err = d.checkWriters(file.Name(), info)
	}
	if err != nil {
		file.Close()
		return nil, 0, goneIfStale(err)
	}
	return file, info.Size(), nil
}

// vouch ends each refusal that chmod may not cure: the modes of an SMB or object mount are options of the mount,
// and Kubernetes adds group write to every file of a volume with an fsGroup.
const vouch = "if only people you trust can write there, set JITONCE_TRUST_STORE=1"

func (d *Dir) checkWriters(path string, info fs.FileInfo) error {
	if d.vouched {
		return nil
	}
	stat := info.Sys().(*syscall.Stat_t)
	var objection string
	switch {
	case stat.Mode&0o002 != 0:
		objection = "is writable by everyone; run chmod o-w on it or, " + vouch
	case d.access == backend.Group:
		objection = d.objectAsMember(path, stat)
	case d.access == backend.Foreign:
		var root syscall.Stat_t
		if err := syscall.Stat(d.root, &root); err != nil {
			return err
		}
		objection = d.objectAsReader(stat, &root)
	case !d.isOursOrRoots(stat.Uid):
		objection = fmt.Sprintf("belongs to uid %d; name it in JITONCE_READ_STORES, set JITONCE_GROUP_STORE=1 "+
			"if it is your group's or, %s", stat.Uid, vouch)
	case groupMayWrite(stat):
		objection = "is writable by its group; run chmod g-w on it or, " + vouch
	}
	if objection != "" {
		return fmt.Errorf("%w: %s %s", backend.ErrUntrusted, path, objection)
	}
	return nil
}

// objectAsMember trusts what this user or one of their groups owns. Only a member can give a file to a group.
// A root that its group cannot write is no group's store: it is what a stranger who made the path first would leave.
func (d *Dir) objectAsMember(path string, stat *syscall.Stat_t) string {
	switch {
	case host.IsMember(stat.Gid) && (path != d.root || stat.Mode&0o020 != 0), d.isOursOrRoots(stat.Uid):
		return ""
	case host.IsMember(stat.Gid):
		return fmt.Sprintf("belongs to uid %d, and its group cannot write it; have its owner run chmod g+ws on it", stat.Uid)
	}
	return fmt.Sprintf("belongs to uid %d and to the group %d, which you are not in; %s", stat.Uid, stat.Gid, vouch)
}

// objectAsReader trusts the owner of the store's root, and the root's group if that may write the root.
func (d *Dir) objectAsReader(stat, root *syscall.Stat_t) string {
	d.firstOwner.CompareAndSwap(nil, &root.Uid)
	switch first := *d.firstOwner.Load(); {
	case root.Uid != first && root.Uid != 0 && !d.isMine(root.Uid):
		return fmt.Sprintf("is in a store that has passed from uid %d to uid %d while jobs ran; ask its owners why", first, root.Uid)
	case groupMayWrite(stat) && (!groupMayWrite(root) || stat.Gid != root.Gid):
		return "is writable by a group that cannot write the store; have its owner run chmod g-w on it or, " + vouch
	case stat.Uid != root.Uid && stat.Uid != 0 && !d.isMine(stat.Uid) && root.Mode&0o020 == 0:
		return "does not belong to the store's owner; " + vouch
	}
	return ""
}

func groupMayWrite(stat *syscall.Stat_t) bool {
	return host.OthersMayWrite(stat.Mode, stat.Uid, stat.Gid)
}

// isOursOrRoots asks the filesystem who we are to it, but only once it has met an owner who seems to be another.
func (d *Dir) isOursOrRoots(uid uint32) bool {
	if uid != 0 && !d.isMine(uid) && d.mappedUID.Load() == nil {
		if mapped, known := host.OwnerOfNewFiles(d.root); known {
			d.mappedUID.Store(&mapped)
		}
	}
	return uid == 0 || d.isMine(uid)
}

func (d *Dir) isMine(uid uint32) bool {
	mapped := d.mappedUID.Load()
	return uid == uint32(os.Geteuid()) || (mapped != nil && uid == *mapped)
}
