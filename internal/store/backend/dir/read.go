package dir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// A file that is read by ranges is a pack, whose other entries are usually wanted next.
// Each open costs a request to the metadata server, so this many such files stay open.
const maxSharedFiles = 8

// A sharedFile is open for the readers of its ranges.
type sharedFile struct {
	*os.File
	size  int64
	users int // its readers, and one more while Dir.reading holds it; guarded by the Dir's mutex
}

func (f *sharedFile) release() {
	if f.users--; f.users == 0 {
		f.Close()
	}
}

// Open implements backend.Backend.
func (d *Dir) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	if offset == 0 && length == 0 {
		return d.openTrusted(name)
	}
	file, err := d.share(name)
	if err != nil {
		return nil, 0, err
	}
	if length == 0 {
		length = file.size
	}
	return &rangeReader{io.NewSectionReader(file, offset, length), d, file}, file.size, nil
}

// share returns the open file of that name, with one more user.
func (d *Dir) share(name string) (*sharedFile, error) {
	d.mutex.Lock()
	shared := d.reading[name]
	if shared != nil {
		shared.users++
	}
	d.mutex.Unlock()
	if shared != nil {
		return shared, nil
	}
	file, size, err := d.openTrusted(name)
	if err != nil {
		return nil, err
	}
	d.stopReading(func(string) bool { return len(d.reading) >= maxSharedFiles })
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if shared = (&sharedFile{file, size, 1}); d.reading[name] == nil {
		d.reading[name], shared.users = shared, 2
	}
	return shared, nil
}

// stopReading closes the unwanted shared files, each once its readers have finished.
func (d *Dir) stopReading(unwanted func(name string) bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for name, file := range d.reading {
		if unwanted(name) {
			delete(d.reading, name)
			file.release()
		}
	}
}

type rangeReader struct {
	section *io.SectionReader
	dir     *Dir
	file    *sharedFile
}

func (r *rangeReader) Read(data []byte) (count int, err error) {
	err = do("read", r.file.Name(), func() error {
		count, err = r.section.Read(data)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		r.dir.stopReading(func(name string) bool { return r.dir.reading[name] == r.file })
	}
	if errors.Is(err, syscall.ESTALE) { // how NFS says that another node has removed the file
		err = fs.ErrNotExist
	}
	return count, err
}

func (r *rangeReader) Close() error {
	r.dir.mutex.Lock()
	defer r.dir.mutex.Unlock()
	r.file.release()
	return nil
}
