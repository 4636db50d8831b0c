package remote

import (
	"bytes"
	"io"
)

// Source readies the bytes of a Save for a request that may be sent more than once. A reader that cannot go back
// is read to its end first, since it may fail there.
func Source(r io.Reader, size int64) (*io.SectionReader, error) {
	whole, ok := r.(interface {
		io.ReaderAt
		Size() int64
	})
	if !ok {
		buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		if _, err := buffer.ReadFrom(r); err != nil {
			return nil, err
		}
		whole = bytes.NewReader(buffer.Bytes())
	}
	if whole.Size() != size {
		return nil, io.ErrUnexpectedEOF
	}
	return io.NewSectionReader(whole, 0, size), nil
}
