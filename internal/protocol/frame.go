// Package protocol reads and writes the frames that adapters and the agent exchange. See docs/protocol.md.
package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
)

// Version changes whenever either side could misread the other.
const Version = "2"

// Limits on a frame. The body is streamed, never held.
const (
	MaxHead = 4 << 20
	MaxBody = 1 << 30
)

// ErrMalformed ends a connection: after a bad frame, nothing says where the next one starts.
var ErrMalformed = errors.New("malformed frame")

// Fields are a frame's named values. Neither names nor values can hold a NUL.
type Fields map[string]string

// Prefixed returns the fields whose names start with prefix, without it.
func (f Fields) Prefixed(prefix string) map[string]string {
	found := make(map[string]string, len(f))
	for name, value := range f {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// AddPrefixed undoes Prefixed.
func (f Fields) AddPrefixed(prefix string, values map[string]string) {
	for name, value := range values {
		f[prefix+name] = value
	}
}

// A Frame is one request or reply. Body yields Size bytes.
type Frame struct {
	Verb   string
	Fields Fields
	Size   int64
	Body   io.Reader
}

// Head encodes all of the frame but its body.
func (f Frame) Head() []byte {
	head := make([]byte, 8, 256)
	add := func(word string) { head = append(append(head, strings.ReplaceAll(word, "\x00", `\0`)...), 0) }
	add(f.Verb)
	for name, value := range f.Fields {
		add(name)
		add(value)
	}
	binary.LittleEndian.PutUint32(head, uint32(len(head)-8))
	binary.LittleEndian.PutUint32(head[4:], uint32(f.Size))
	return head
}

// A body of up to this size goes in one write with its head, so that the other side is woken once.
const smallBody = 64 << 10

// Write sends a frame.
func Write(w io.Writer, f Frame) error {
	head := f.Head()
	if len(head)-8 > MaxHead || f.Size > MaxBody {
		return ErrMalformed
	}
	if f.Size > 0 && f.Size <= smallBody {
		whole := slices.Grow(head, int(f.Size))[:len(head)+int(f.Size)]
		if _, err := io.ReadFull(f.Body, whole[len(head):]); err != nil {
			return err
		}
		_, err := w.Write(whole)
		return err
	}
	if _, err := w.Write(head); err != nil || f.Size == 0 {
		return err
	}
	written, err := io.Copy(w, f.Body)
	if err == nil && written != f.Size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A Reader splits a stream into frames.
type Reader struct {
	stream *bufio.Reader
	body   io.LimitedReader
}

// NewReader reads frames from r.
func NewReader(r io.Reader) *Reader { return &Reader{stream: bufio.NewReader(r)} }

// Next returns the next frame, whose body can be read until the next call.
func (r *Reader) Next() (Frame, error) {
	if _, err := r.stream.Discard(int(r.body.N)); err != nil {
		return Frame{}, err
	}
	r.body.N = 0
	var lengths [8]byte
	if _, err := io.ReadFull(r.stream, lengths[:]); err != nil {
		return Frame{}, err
	}
	headSize, bodySize := binary.LittleEndian.Uint32(lengths[:]), binary.LittleEndian.Uint32(lengths[4:])
	if headSize > MaxHead || bodySize > MaxBody {
		return Frame{}, ErrMalformed
	}
	head := make([]byte, headSize)
	if _, err := io.ReadFull(r.stream, head); err != nil {
		return Frame{}, err
	}
	r.body = io.LimitedReader{R: r.stream, N: int64(bodySize)}
	frame := Frame{Fields: Fields{}, Size: int64(bodySize), Body: &r.body}
	verb, rest, whole := strings.Cut(string(head), "\x00")
	for frame.Verb = verb; whole && rest != ""; {
		name, tail, _ := strings.Cut(rest, "\x00")
		frame.Fields[name], rest, whole = strings.Cut(tail, "\x00")
	}
	if !whole {
		return Frame{}, ErrMalformed
	}
	return frame, nil
}
