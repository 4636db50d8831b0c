package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
)

// A pack is an index followed by whole entries. A catalog is the indexes of several packs. See docs/store-format.md.
const (
	indexMagic      = "jitpack\n"
	indexHeaderSize = 24
	indexRecordSize = 56
	indexSumSize    = 8
	maxPackEntries  = 1 << 16
)

var errBadIndex = fmt.Errorf("%w: its pack's index cannot be read", entry.ErrDamaged)

// A pack is one unchanging file of entries.
type pack struct {
	id      entry.ID
	members []member // in the order of the file
}

// A member is an entry at its place in a pack. One whose pack is nil is still in a file of its own.
type member struct {
	ref          entry.Ref
	pack         *pack
	offset, size int64
	modified     int64 // of the file that it came from, in Unix nanoseconds
}

func indexSize(members int) int64 {
	return indexHeaderSize + int64(members)*indexRecordSize + indexSumSize
}

// newPack lays members out one after another, and sets the pack and the offset of each.
func newPack(id entry.ID, members []member) *pack {
	p := &pack{id, members}
	offset := indexSize(len(members))
	for i := range members {
		members[i].pack, members[i].offset = p, offset
		offset += members[i].size
	}
	return p
}

func (p *pack) size() int64 {
	if len(p.members) == 0 {
		return indexSize(0)
	}
	last := p.members[len(p.members)-1]
	return last.offset + last.size
}

func (p *pack) encodeIndex() []byte {
	order := binary.LittleEndian
	data := append(make([]byte, 0, indexSize(len(p.members))), indexMagic...)
	data = order.AppendUint64(data, uint64(p.id))
	data = order.AppendUint64(data, uint64(len(p.members)))
	for _, m := range p.members {
		data = AppendRef(data, m.ref)
		data = order.AppendUint64(data, uint64(m.size))
		data = order.AppendUint64(data, uint64(m.modified))
	}
	return order.AppendUint64(data, xxhash.Sum64(data))
}

// readIndex reads exactly one index.
func readIndex(r io.Reader) (*pack, error) {
	order := binary.LittleEndian
	data := make([]byte, indexHeaderSize)
	if err := fill(r, data); err != nil {
		return nil, err
	}
	id, count := entry.ID(order.Uint64(data[8:])), order.Uint64(data[16:])
	if string(data[:8]) != indexMagic || count > maxPackEntries {
		return nil, errBadIndex
	}
	data = append(data, make([]byte, indexSize(int(count))-indexHeaderSize)...)
	if err := fill(r, data[indexHeaderSize:]); err != nil {
		return nil, err
	}
	if end := len(data) - indexSumSize; order.Uint64(data[end:]) != xxhash.Sum64(data[:end]) {
		return nil, errBadIndex
	}
	members := make([]member, count)
	for i := range members {
		record := data[indexHeaderSize+i*indexRecordSize:]
		members[i] = member{
			ref:      DecodeRef(record),
			size:     int64(order.Uint64(record[40:])),
			modified: int64(order.Uint64(record[48:])),
		}
		if size := members[i].size; size < 0 || size > entry.MaxSize {
			return nil, errBadIndex
		}
	}
	return newPack(id, members), nil
}

func fill(r io.Reader, data []byte) error {
	_, err := io.ReadFull(r, data)
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // ReadFull returns these bare
		return errBadIndex
	}
	return err
}

// compareRefs orders by key, and a key's compiles newest first.
func compareRefs(a, b entry.Ref) int {
	return cmp.Or(bytes.Compare(a.Key[:], b.Key[:]), cmp.Compare(b.ID, a.ID))
}

// RefSize is how many bytes AppendRef adds.
const RefSize = 40

// AppendRef encodes an entry's key and id, as indexes and checkpoints hold them.
func AppendRef(data []byte, ref entry.Ref) []byte {
	return binary.LittleEndian.AppendUint64(append(data, ref.Key[:]...), uint64(ref.ID))
}

// DecodeRef undoes AppendRef. data must hold RefSize bytes or more.
func DecodeRef(data []byte) entry.Ref {
	return entry.Ref{Key: entry.Digest(data[:32]), ID: entry.ID(binary.LittleEndian.Uint64(data[32:]))}
}
