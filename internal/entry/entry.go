package entry

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A larger entry is spooled to an unnamed file, so that the agent's memory stays small whatever the entries' sizes.
const maxInMemory = 1 << 20

// An Entry is a private, verified copy: nothing that happens to its source can change it.
// Several goroutines may read it at once.
type Entry struct {
	Header
	memory []byte
	file   *os.File
	// release is set if the copy is a Pool's.
	release func()
}

// Seal makes the entry for a compile whose result is the next size bytes of body.
// A large one is kept under spoolDir.
func Seal(key Digest, meta Meta, cost time.Duration, body io.Reader, size int64, spoolDir string) (*Entry, error) {
	text, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	if size > MaxBody || len(text) > maxMeta {
		return nil, ErrTooLarge
	}
	e := &Entry{Header: Header{Ref{key, NewID()}, cost, size, int64(len(text))}}
	var buffer *bytes.Buffer
	var out io.Writer
	if e.Size() <= maxInMemory {
		buffer = bytes.NewBuffer(make([]byte, 0, e.Size()))
		out = buffer
	} else if e.file, err = newSpool(spoolDir); err == nil {
		out = e.file
	} else {
		return nil, err
	}
	hash := xxhash.New()
	content := io.MultiReader(bytes.NewReader(e.encode()), bytes.NewReader(text), body)
	if _, err = io.CopyN(io.MultiWriter(out, hash), content, e.Size()-checksumSize); err == nil {
		err = binary.Write(out, binary.LittleEndian, hash.Sum64())
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	if buffer != nil {
		e.memory = buffer.Bytes()
	}
	return e, nil
}

// Read copies and verifies an entry that is size bytes long, and that must be the one that want names.
func Read(r io.Reader, size int64, want Ref, spoolDir string) (*Entry, error) {
	e := &Entry{}
	err := checkSize(size)
	if err == nil && size <= maxInMemory {
		err = e.readIntoMemory(r, size)
	} else if err == nil {
		if e.file, err = newSpool(spoolDir); err == nil {
			e.Header, err = Verify(io.TeeReader(r, e.file), size)
		}
	}
	if err == nil && e.Ref != want {
		err = damaged("it belongs to another key")
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Entry) readIntoMemory(r io.Reader, size int64) (err error) {
	e.memory = make([]byte, size)
	if _, err := io.ReadFull(r, e.memory); err != nil {
		return cutShort(err)
	}
	end := size - checksumSize
	e.Header, err = checkSumAndHeader(e.memory, e.memory[end:], xxhash.Sum64(e.memory[:end]), size)
	return err
}

// Bytes reads the whole entry, as it is stored.
func (e *Entry) Bytes() io.Reader { return e.section(0, e.Size()) }

// Body reads what the adapter put.
func (e *Entry) Body() io.Reader { return e.section(headerSize+e.metaSize, e.BodySize) }

// Meta parses the entry's description.
func (e *Entry) Meta() (Meta, error) {
	_, meta, err := ReadMeta(e.Bytes(), e.Size())
	return meta, err
}

// Close frees the copy. It does nothing to a nil Entry.
func (e *Entry) Close() {
	if e != nil && e.release != nil {
		e.release()
	} else if e != nil && e.file != nil {
		e.file.Close()
	}
}

func (e *Entry) section(offset, size int64) io.Reader {
	if e.file != nil {
		return io.NewSectionReader(e.file, offset, size)
	}
	return bytes.NewReader(e.memory[offset : offset+size])
}

func newSpool(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name())
	return file, nil
}
