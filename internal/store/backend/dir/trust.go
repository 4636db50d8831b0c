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
	var info fs.FileInfo
	for _, path := range []string{d.root, d.path(folder)} {
		var err error
		if info, err = os.Stat(path); err != nil {
			return err
		}
		if !info.IsDir() {
			return &fs.PathError{Op: "open", Path: path, Err: syscall.ENOTDIR}
		}
		if err := d.checkWriters(path, info); err != nil {
			return err
		}
	}
	d.readers.Store(uint32(info.Mode() & 0o055))
	return nil
}

// openFile checks the open file itself, so that swapping a directory above it gains an attacker nothing.
func (d *Dir) openFile(name string, mustBeTrusted bool) (*os.File, int64, error) {
	file, err := open(d.path(name), os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, err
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
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func (d *Dir) checkWriters(path string, info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	isOursOrRoots := stat.Uid == uint32(os.Geteuid()) || stat.Uid == 0
	refuse := func(why string) error { return fmt.Errorf("%w: %s %s", backend.ErrUntrusted, path, why) }
	switch {
	case info.Mode()&0o002 != 0:
		return refuse("is writable by everyone; run chmod o-w on it")
	case d.access == backend.Group:
	case d.access == backend.Foreign: // its owner is trusted, and so is its group if the group may write the store
		var root syscall.Stat_t
		if err := syscall.Stat(d.root, &root); err != nil {
			return err
		}
		if !isOursOrRoots && stat.Uid != root.Uid && root.Mode&0o020 == 0 {
			return refuse("does not belong to the store's owner")
		}
	case !isOursOrRoots:
		return refuse(fmt.Sprintf("belongs to uid %d; name it in JITONCE_READ_STORES or set JITONCE_GROUP_STORE=1", stat.Uid))
	case host.OthersMayWrite(stat.Mode, stat.Uid, stat.Gid):
		return refuse("is writable by its group; run chmod g-w on it or set JITONCE_GROUP_STORE=1")
	}
	return nil
}
