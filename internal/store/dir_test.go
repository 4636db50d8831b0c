package store_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/storetest"
)

var must = storetest.Must

// TEST_MOUNTS names two mounts of one network filesystem. tests/cluster sets it.
func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store.Store, store.Store) {
		mounts := filepath.SplitList(os.Getenv("TEST_MOUNTS"))
		if len(mounts) == 0 {
			mounts = slices.Repeat([]string{t.TempDir()}, 2)
		}
		return store.NewDir(filepath.Join(mounts[0], t.Name()), store.Private), store.NewDir(filepath.Join(mounts[1], t.Name()), store.Private)
	})
}

func newStore(t *testing.T, access store.Access) *store.Dir {
	d := store.NewDir(filepath.Join(t.TempDir(), "store"), access)
	_, err := d.Marks(true)
	must(t, err)
	return d
}

func intercept(t *testing.T, with func(operation, path string, perform func() error) error) {
	store.Intercept = with
	t.Cleanup(func() { store.Intercept = nil })
}

func glob(d *store.Dir, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(d.Root(), "v1", pattern))
	return paths
}

func TestModesDoNotDependOnTheUmask(t *testing.T) {
	for access, want := range map[store.Access]struct {
		umask     int
		file, dir fs.FileMode
	}{store.Private: {0, 0o600, 0o700}, store.Group: {0o077, 0o660, 0o770}} {
		before := unix.Umask(want.umask)
		d, e := newStore(t, access), storetest.Entry(t, "k")
		lease, err := d.Claim(e.Key, 0, "holder")
		must(t, errors.Join(err, lease.Beat(nil), d.Put(e), d.SetAside(e.Ref)))
		fill(t, d, "packed", 5, true)
		unix.Umask(before)
		must(t, filepath.Walk(d.Root(), func(path string, info fs.FileInfo, _ error) error {
			if mode := info.Mode().Perm(); (info.IsDir() && mode != want.dir) || (!info.IsDir() && mode != want.file) {
				t.Errorf("%s has mode %o", path, mode)
			}
			return nil
		}))
	}
}

func TestAStoreThatItsOwnerHasOpenedStaysReadable(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	d := newStore(t, store.Private)
	entries := fill(t, d, "old", 5, false)
	must(t, exec.Command("chmod", "-R", "a+rX", d.Root()).Run())
	must(t, pack(d, entries))
	fill(t, d, "new", 5, false)
	if closed, err := exec.Command("find", d.Root(), "!", "-perm", "-044").Output(); err != nil || len(closed) > 0 {
		t.Fatalf("%s %v", closed, err)
	}
}

func TestWhatAStrangerCouldWriteIsRefused(t *testing.T) {
	for _, pattern := range []string{"..", ".", "objects/*/*"} {
		d, e := newStore(t, store.Private), storetest.Entry(t, "k")
		must(t, d.Put(e))
		must(t, os.Chmod(glob(d, pattern)[0], 0o777))
		_, err := d.Marks(true)
		if err == nil {
			_, _, err = d.Open(store.Object{Ref: e.Ref})
		}
		if !errors.Is(err, store.ErrUntrusted) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestARenameThatReportsFailureAfterSucceedingIsASuccess(t *testing.T) {
	d, e := newStore(t, store.Private), storetest.Entry(t, "k")
	intercept(t, func(operation, _ string, perform func() error) error {
		if err := perform(); operation != "rename" {
			return err
		}
		return unix.ENOENT
	})
	must(t, d.Put(e))
	storetest.Holds(t, d, e)
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	d := newStore(t, store.Private)
	intercept(t, func(operation, _ string, perform func() error) error {
		if operation == "write" {
			return unix.ENOSPC
		}
		return perform()
	})
	if err := d.Put(storetest.Entry(t, "k")); !errors.Is(err, unix.ENOSPC) || glob(d, "objects/*/*") != nil {
		t.Fatal(err, glob(d, "objects/*/*"))
	}
}

func TestFilesOfOthersAreNeitherEntriesNorLeftovers(t *testing.T) {
	d := newStore(t, store.Private)
	fill(t, d, "k", 1, false)
	for _, dir := range append(glob(d, "objects/*"), glob(d, "packs")...) {
		for _, name := range []string{"notes.entry", "my.tmp", "a.0.lease", "thesis.pack", "thesis.pack.0000000000000000.tmp"} {
			must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
	}
	must(t, d.Leftovers(func(path string, _ fs.FileInfo) error { return errors.New(path) }))
	if damaged, _ := d.DamagedPacks(); len(walk(t, d)) != 1 || damaged != nil {
		t.Fatal(walk(t, d), damaged)
	}
}
