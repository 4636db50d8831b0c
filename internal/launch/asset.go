package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
)

// An asset is a directory of files that programs load: the Python hooks, or a preloaded library.
// Its name holds a digest of its sources, so it never changes under a running job.
type asset struct {
	name string
	// forbidden has the characters that its path must not hold: those that are special in the variable that names it.
	forbidden string
	isWhole   func(dir string) bool
	fill      func(dir string) error
	// canFill, if set, says why fill would fail. That spares every rank of every job an attempt in the home directory.
	canFill        func() error
	neverInScratch bool
}

// describeFiles returns a digest of embedded files, and the size of each. It runs in every rank, and keeps no copy of
// their contents: to touch that much new memory would take a tenth of the start-up.
func describeFiles(files fs.FS) (digest uint64, sizes map[string]int64) {
	hash, sizes, buffer := xxhash.New(), map[string]int64{}, make([]byte, 4096)
	_ = fs.WalkDir(files, ".", func(path string, item fs.DirEntry, _ error) error {
		if !item.IsDir() {
			file, _ := files.Open(path) // embedded files cannot fail
			sizes[path], _ = io.CopyBuffer(hash, file, buffer)
			fmt.Fprintln(hash, path)
		}
		return nil
	})
	return hash.Sum64(), sizes
}

// ensure returns the asset's directory, after writing it if it is missing or damaged. It prefers the places that
// other nodes see too: the user's cache, then the installation, and only then scratch, which may be empty.
//
// The cache comes first because an upgrade removes the installation's files, which running and queued jobs still name.
func (a asset) ensure(scratch string) (string, error) {
	failure := errors.New("there is no cache or scratch directory with a usable path")
	if dir := filepath.Join(config.CacheHome(), a.name); a.canBeAt(dir) {
		if failure = a.ensureAt(dir, scratch); failure == nil {
			return dir, nil
		}
	}
	if shipped := a.shipped(); a.canBeAt(shipped) && a.isWhole(shipped) {
		return shipped, nil
	}
	if dir := filepath.Join(scratch, a.name); a.canBeAt(dir) && !a.neverInScratch {
		secret, err := secretOf(scratch)
		if err != nil {
			return "", err
		}
		if failure = a.ensureAt(dir+"-"+secret, scratch); failure == nil {
			return dir + "-" + secret, nil
		}
	}
	return "", failure
}

// shipped is where a package puts the asset.
func (a asset) shipped() string {
	return filepath.Join(host.Prefix(), "lib/jitonce", a.name)
}

func (a asset) canBeAt(dir string) bool {
	return filepath.IsAbs(dir) && !strings.ContainsAny(dir, a.forbidden)
}

func (a asset) ensureAt(dir, scratch string) error {
	if !a.isWhole(dir) {
		if a.canFill != nil && !a.isWhole(a.shipped()) {
			if err := a.canFill(); err != nil {
				return err
			}
		}
		// All the ranks of a first job arrive here together. Those of one node leave the work to the first.
		if lock, err := os.Open(scratch); err == nil {
			defer lock.Close()
			host.Lock(lock, 15*time.Second)
		}
		if err := a.install(dir); err != nil {
			return err
		}
	}
	return errors.Join(checkPrivate(filepath.Dir(dir)), checkPrivate(dir))
}

// install fills a temporary directory and renames it, so that no node ever sees half of the asset.
func (a asset) install(dir string) error {
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if err := checkPrivate(parent); err != nil || a.isWholeAfterRefresh(dir) {
		return err
	}
	fresh, err := os.MkdirTemp(parent, "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := a.copyOrFill(fresh); err != nil {
		return err
	}
	makeBytecodeFolders(fresh)
	if os.Rename(fresh, dir) == nil || a.isWholeAfterRefresh(dir) { // Another node may have been quicker.
		return nil
	}
	damaged := fresh + "-damaged"
	defer os.RemoveAll(damaged)
	_ = os.Rename(dir, damaged)
	if err := os.Rename(fresh, dir); err != nil && !a.isWholeAfterRefresh(dir) {
		return err
	}
	return nil
}

func (a asset) copyOrFill(dir string) error {
	if !a.isWhole(a.shipped()) {
		return a.fill(dir)
	}
	err := os.CopyFS(dir, os.DirFS(a.shipped()))
	if err == nil && !a.isWhole(dir) {
		return fmt.Errorf("a copy in %s cannot be used", filepath.Dir(dir))
	}
	return err
}

// isWholeAfterRefresh first lists the parent, which makes a network filesystem forget that it did not find dir.
func (a asset) isWholeAfterRefresh(dir string) bool {
	_, _ = os.ReadDir(filepath.Dir(dir))
	return a.isWhole(dir)
}

// checkPrivate refuses a directory in which another user could put code for the program to load.
func checkPrivate(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if host.OthersMayWrite(stat.Mode, stat.Uid, stat.Gid) || !host.IsOurs(stat.Uid, dir) {
		return fmt.Errorf("a stranger could write to %s", dir)
	}
	return nil
}
