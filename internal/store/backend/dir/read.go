package dir

import (
	"context"
	"errors"
	"io"
	"os"
)

// A file that is read by ranges is a pack, whose other entries are usually wanted next.
// Each open costs a request to the metadata server, so this many such files stay open.
const maxKeptFiles = 8

type keptFile struct {
	*os.File
	size int64
}

// Open implements backend.Backend.
func (d *Dir) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	if offset == 0 && length == 0 {
		return d.openWhole(name, true)
	}
	file, err := d.keep(name)
	if length == 0 {
		length = file.size
	}
	return io.NopCloser(io.NewSectionReader(keptReader{d, name}, offset, length)), file.size, err
}

// OpenUnchecked implements backend.Backend.
func (d *Dir) OpenUnchecked(_ context.Context, name string) (io.ReadCloser, int64, error) {
	return d.openWhole(name, false)
}

func (d *Dir) openWhole(name string, mustBeTrusted bool) (io.ReadCloser, int64, error) {
	file, size, err := d.openFile(name, mustBeTrusted)
	if err != nil {
		return nil, 0, err
	}
	return wholeFile{file}, size, nil
}

// A wholeFile may be removed by another node while it is read.
type wholeFile struct{ file *os.File }

func (w wholeFile) Read(data []byte) (count int, err error) {
	err = do("read", w.file.Name(), func() (err error) { count, err = w.file.Read(data); return err })
	return count, goneIfStale(err)
}

func (w wholeFile) Close() error { return w.file.Close() }

// keep opens a file, unless it is open already.
func (d *Dir) keep(name string) (file keptFile, err error) {
	d.mutex.Lock()
	file, kept := d.reading[name]
	d.mutex.Unlock()
	if kept {
		return file, nil
	}
	if file.File, file.size, err = d.openFile(name, true); err == nil {
		d.closeKept(func(other string) bool { return other == name || len(d.reading) >= maxKeptFiles })
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.reading[name] = file
	}
	return file, err
}

func (d *Dir) closeKept(unwanted func(name string) bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for name, file := range d.reading {
		if unwanted(name) {
			delete(d.reading, name)
			file.Close()
		}
	}
}

// A keptReader opens its file again whenever that has been closed to make room for another.
type keptReader struct {
	dir  *Dir
	name string
}

func (r keptReader) ReadAt(data []byte, offset int64) (count int, err error) {
	file, err := r.dir.keep(r.name)
	if err == nil {
		err = do("read", file.Name(), func() (err error) { count, err = file.ReadAt(data, offset); return err })
	}
	if errors.Is(err, os.ErrClosed) {
		return r.ReadAt(data, offset)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.dir.closeKept(func(name string) bool { return name == r.name })
	}
	return count, goneIfStale(err)
}
