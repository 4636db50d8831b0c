// Package memory is a backend for tests. It makes no system call, so it works under the fake clock of testing/synctest.
package memory

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// A Disk holds the files of any number of stores, by location and name.
type Disk struct {
	// Before, if set, runs before each call. Its error, if any, is the call's.
	Before func(ctx context.Context, operation, path string) error

	sync.Mutex
	Files map[string]File // for tests to read and damage
}

// A File is a file or, if its Type says so, a folder.
type File struct {
	backend.Info
	Data []byte
}

// NewDisk returns an empty disk.
func NewDisk() *Disk { return &Disk{Files: map[string]File{}} }

// At returns the backend for the store at an absolute location.
func (d *Disk) At(location string) backend.Backend { return memory{d, location} }

// ErrKilled is what every call gives after KillAfter's count.
var ErrKilled = errors.New("the process was killed")

// KillAfter lets only so many more calls through, which leaves the disk as a process does that is killed then.
// revive ends that, and reports whether it came to the kill.
func (d *Disk) KillAfter(calls int64) (revive func() (killed bool)) {
	var made atomic.Int64
	d.Before = func(context.Context, string, string) error {
		if made.Add(1) > calls {
			return ErrKilled
		}
		return nil
	}
	return func() bool { d.Before = nil; return made.Load() > calls }
}

// Glob lists the paths that fit a pattern.
func (d *Disk) Glob(pattern string) (paths []string) {
	d.Lock()
	defer d.Unlock()
	for name := range d.Files {
		if fits, _ := path.Match(pattern, name); fits {
			paths = append(paths, name)
		}
	}
	return paths
}

// put adds a file or folder, and the folders above it.
func (d *Disk) put(name string, kind fs.FileMode, data []byte) {
	d.Files[name] = File{backend.Info{Type: kind, Size: int64(len(data)), Modified: time.Now(), Mine: true}, data}
	if _, found := d.Files[path.Dir(name)]; !found {
		d.put(path.Dir(name), fs.ModeDir, nil)
	}
}

func (d *Disk) children(folder, prefix string) (names []string) {
	for name := range d.Files {
		if rest, inside := strings.CutPrefix(name, folder+"/"); inside && strings.HasPrefix(rest, prefix) && !strings.Contains(rest, "/") {
			names = append(names, rest)
		}
	}
	return names
}

type memory struct {
	*Disk
	location string
}

// do performs one call under the disk's mutex. missing is fs.ErrNotExist if there is no file of that name.
func (m memory) do(ctx context.Context, operation, name string, perform func(path string, file File, missing error) error) error {
	name = path.Join(m.location, name)
	if m.Before != nil {
		if err := m.Before(ctx, operation, name); err != nil {
			return err
		}
	}
	m.Lock()
	defer m.Unlock()
	if file, found := m.Files[name]; found {
		return perform(name, file, nil)
	}
	return perform(name, File{}, fs.ErrNotExist)
}

func (m memory) Location() string { return m.location }

func (m memory) Check(ctx context.Context, folder string, create bool) error {
	return m.do(ctx, "check", folder, func(path string, _ File, missing error) error {
		if missing != nil && create {
			m.put(path, fs.ModeDir, nil)
			return nil
		}
		return missing
	})
}

func (m memory) List(ctx context.Context, folder, prefix string) (names []string, err error) {
	err = m.do(ctx, "list", folder, func(path string, _ File, _ error) error { names = m.children(path, prefix); return nil })
	return names, err
}

func (m memory) Stat(ctx context.Context, name string) (info backend.Info, err error) {
	err = m.do(ctx, "stat", name, func(_ string, file File, missing error) error { info = file.Info; return missing })
	return info, err
}

func (m memory) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	var data []byte
	err := m.do(ctx, "open", name, func(_ string, file File, missing error) error { data = file.Data; return missing })
	if length == 0 {
		length = int64(len(data))
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), offset, length)), int64(len(data)), err
}

func (m memory) OpenUnchecked(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	return m.Open(ctx, name, 0, 0)
}

func (m memory) Save(ctx context.Context, name string, r io.Reader, size int64, _ bool) error {
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return m.do(ctx, "save", name, func(path string, _ File, _ error) error { m.put(path, 0, data); return nil })
}

func (m memory) Append(ctx context.Context, name string, data []byte, _ bool) error {
	return m.do(ctx, "append", name, func(path string, file File, _ error) error {
		m.put(path, 0, slices.Concat(file.Data, data))
		return nil
	})
}

func (m memory) Claim(ctx context.Context, name string) error {
	return m.do(ctx, "claim", name, func(path string, _ File, missing error) error {
		if missing == nil {
			return fs.ErrExist
		}
		m.put(path, 0, nil)
		return nil
	})
}

func (m memory) Mark(ctx context.Context, name, replaces string) error {
	return m.do(ctx, "mark", name, func(marked string, _ File, _ error) error {
		if replaces != "" {
			delete(m.Files, path.Join(m.location, replaces))
		}
		m.put(marked, 0, nil)
		return nil
	})
}

func (m memory) Remove(ctx context.Context, name string) error {
	return m.do(ctx, "remove", name, func(path string, file File, _ error) error {
		if file.Type.IsDir() && m.children(path, "") != nil {
			return fs.ErrExist
		}
		delete(m.Files, path)
		return nil
	})
}
