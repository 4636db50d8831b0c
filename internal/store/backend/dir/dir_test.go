package dir_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/backendtest"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
)

// TEST_MOUNTS names two mounts of one network filesystem. tests/cluster sets it.
func TestConformance(t *testing.T) {
	backendtest.Run(t, func(t *testing.T) (backend.Backend, backend.Backend) {
		mounts := filepath.SplitList(os.Getenv("TEST_MOUNTS"))
		if len(mounts) == 0 {
			mounts = slices.Repeat([]string{t.TempDir()}, 2)
		}
		return dir.New(filepath.Join(mounts[0], t.Name()), backend.Private), dir.New(filepath.Join(mounts[1], t.Name()), backend.Private)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t *testing.T, access backend.Access) *dir.Dir {
	d := dir.New(filepath.Join(t.TempDir(), "store"), access)
	must(t, d.Check(t.Context(), "v1", true))
	return d
}

func save(t *testing.T, d *dir.Dir, name string, durable bool) error {
	return d.Save(t.Context(), name, strings.NewReader("content"), 7, durable)
}

func read(t *testing.T, d *dir.Dir, name string, offset int64) error {
	r, _, err := d.Open(t.Context(), name, offset, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.ReadAll(r)
	return err
}

// failAt makes one kind of operation report an error, after performing it if anyway is set.
func failAt(t *testing.T, kind string, failure error, anyway bool) {
	dir.Intercept = func(operation, _ string, perform func() error) error {
		if operation != kind {
			return perform()
		}
		if anyway {
			_ = perform()
		}
		return failure
	}
	t.Cleanup(func() { dir.Intercept = nil })
}

func TestModesDoNotDependOnTheUmask(t *testing.T) {
	for access, want := range map[backend.Access]struct {
		umask     int
		file, dir fs.FileMode
	}{backend.Private: {0, 0o600, 0o700}, backend.Group: {0o077, 0o660, 0o770}} {
		before := syscall.Umask(want.umask)
		d, ctx := newDir(t, access), t.Context()
		must(t, errors.Join(
			save(t, d, "v1/a/b/quick", false), save(t, d, "v1/a/durable", true),
			d.Claim(ctx, "v1/c/lease"), d.Mark(ctx, "v1/d/mark", ""), d.Append(ctx, "v1/e/journal", nil, true)))
		syscall.Umask(before)
		must(t, filepath.Walk(d.Location(), func(path string, info fs.FileInfo, _ error) error {
			if mode := info.Mode().Perm(); (info.IsDir() && mode != want.dir) || (!info.IsDir() && mode != want.file) {
				t.Errorf("%s has mode %o", path, mode)
			}
			return nil
		}))
	}
}

func TestAStoreThatItsOwnerHasOpenedStaysReadable(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	d := newDir(t, backend.Private)
	must(t, exec.Command("chmod", "-R", "a+rX", d.Location()).Run())
	must(t, errors.Join(save(t, d, "v1/pack", true), save(t, d, "v1/new/entry", false)))
	if closed, err := exec.Command("find", d.Location(), "!", "-perm", "-044").Output(); err != nil || len(closed) > 0 {
		t.Fatalf("%s %v", closed, err)
	}
}

func TestWhatEveryoneCouldWriteIsRefused(t *testing.T) {
	for _, name := range []string{".", "v1", "v1/file"} {
		d := newDir(t, backend.Private)
		must(t, errors.Join(save(t, d, "v1/file", false), os.Chmod(filepath.Join(d.Location(), name), 0o777)))
		if err := errors.Join(d.Check(t.Context(), "v1", true), read(t, d, "v1/file", 0)); !errors.Is(err, backend.ErrUntrusted) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestANamedPipeIsRefusedWithoutWaiting(t *testing.T) {
	d := newDir(t, backend.Private)
	must(t, syscall.Mkfifo(d.Location()+"/v1/pipe", 0o600))
	if err := read(t, d, "v1/pipe", 0); !errors.Is(err, backend.ErrNotAFile) {
		t.Fatal(err)
	}
}

func TestARenameThatReportsFailureAfterSucceedingIsASuccess(t *testing.T) {
	d := newDir(t, backend.Private)
	failAt(t, "rename", syscall.ENOENT, true)
	must(t, errors.Join(save(t, d, "v1/file", false), read(t, d, "v1/file", 0)))
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	d := newDir(t, backend.Private)
	failAt(t, "write", syscall.ENOSPC, true)
	err := save(t, d, "v1/file", false)
	if names, _ := d.List(t.Context(), "v1", ""); !errors.Is(err, syscall.ENOSPC) || len(names) > 0 {
		t.Fatal(err, names)
	}
}

func TestTheLoserOfAClaimMayBeToldThatItIsNotPermitted(t *testing.T) {
	d := newDir(t, backend.Private)
	must(t, d.Claim(t.Context(), "v1/held"))
	failAt(t, "mkdir", syscall.EPERM, false)
	if held, free := d.Claim(t.Context(), "v1/held"), d.Claim(t.Context(), "v1/free"); !errors.Is(held, fs.ErrExist) || !errors.Is(free, syscall.EPERM) {
		t.Fatal(held, free)
	}
}

func TestRangesShareOneOpenUntilTheFileHasGone(t *testing.T) {
	d := newDir(t, backend.Private)
	must(t, errors.Join(save(t, d, "v1/pack", false), read(t, d, "v1/pack", 1), os.Remove(d.Location()+"/v1/pack")))
	must(t, read(t, d, "v1/pack", 2))
	_, err := d.List(t.Context(), "v1", "")
	if must(t, err); !errors.Is(read(t, d, "v1/pack", 2), fs.ErrNotExist) {
		t.Fatal("the file is still open")
	}
}

func TestAStaleHandleMeansThatTheFileHasGone(t *testing.T) {
	d := newDir(t, backend.Private)
	must(t, save(t, d, "v1/pack", false))
	for _, operation := range []string{"read", "open"} {
		failAt(t, operation, syscall.ESTALE, false)
		if ranged, whole := read(t, d, "v1/pack", 1), read(t, d, "v1/pack", 0); !errors.Is(ranged, fs.ErrNotExist) || !errors.Is(whole, fs.ErrNotExist) {
			t.Fatal(operation, ranged, whole)
		}
	}
}

func TestAStaleMountIsNeitherEmptyNorEmptied(t *testing.T) {
	d := newDir(t, backend.Private)
	must(t, save(t, d, "v1/mark", false))
	failAt(t, "open", syscall.ESTALE, false)
	_, listErr := d.List(t.Context(), "v1", "")
	failAt(t, "remove", syscall.ESTALE, false)
	if removeErr := d.Remove(t.Context(), "v1/mark"); !errors.Is(listErr, syscall.ESTALE) || !errors.Is(removeErr, syscall.ESTALE) {
		t.Fatal(listErr, removeErr)
	}
}
