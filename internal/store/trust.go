package store

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
)

// checkFolders refuses a store whose top directories a stranger could write. Entries are code.
func (d *Dir) checkFolders() error {
	for _, path := range []string{d.root, d.path()} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return &fs.PathError{Op: "open", Path: path, Err: unix.ENOTDIR}
		}
		if err := d.checkWriters(path, info); err != nil {
			return err
		}
		if path != d.root {
			d.readers.Store(uint32(info.Mode() & 0o055))
		}
	}
	return nil
}

// openTrusted checks the open file itself, so that swapping a directory above it gains a stranger nothing.
func (d *Dir) openTrusted(path string) (*os.File, int64, error) {
	file, err := open(path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%w: it is not a file", entry.ErrDamaged)
	}
	if err == nil {
		err = d.checkWriters(path, info)
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func (d *Dir) checkWriters(path string, info fs.FileInfo) error {
	stat, me := info.Sys().(*syscall.Stat_t), uint32(os.Geteuid())
	refuse := func(why string) error { return fmt.Errorf("%w: %s %s", ErrUntrusted, path, why) }
	if info.Mode()&0o002 != 0 {
		return refuse("is writable by everyone; run chmod o-w on it")
	}
	if d.access == Group {
		return nil
	}
	if d.access == Foreign {
		return d.checkForeignWriters(path, stat)
	}
	if stat.Uid != me && stat.Uid != 0 {
		return refuse(fmt.Sprintf("belongs to uid %d; name it in JITONCE_READ_STORES or set JITONCE_GROUP_STORE=1", stat.Uid))
	}
	if host.OthersMayWrite(stat.Mode, stat.Uid, stat.Gid) {
		return refuse("is writable by its group; run chmod g-w on it or set JITONCE_GROUP_STORE=1")
	}
	return nil
}

// checkForeignWriters trusts the owner of a read store, and its group if the group may write the store.
func (d *Dir) checkForeignWriters(path string, stat *syscall.Stat_t) error {
	var root unix.Stat_t
	if err := unix.Stat(d.root, &root); err != nil {
		return err
	}
	if stat.Uid == root.Uid || stat.Uid == 0 || stat.Uid == uint32(os.Geteuid()) || root.Mode&0o020 != 0 {
		return nil
	}
	return fmt.Errorf("%w: %s does not belong to the store's owner", ErrUntrusted, path)
}
