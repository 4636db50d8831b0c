package entry

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Limits on an entry's parts, and on the whole.
const (
	MaxBody = 1 << 30
	maxMeta = 8 << 20
	MaxSize = headerSize + maxMeta + MaxBody + checksumSize
)

// An entry is a header, Meta as JSON, the body, and a checksum of all those. See docs/store-format.md.
const (
	magic         = "jitonce\n"
	formatVersion = 1
	headerSize    = 72
	checksumSize  = 8
)

// Why an entry cannot be read or written. Other errors come from the medium, and say nothing about the entry.
var (
	ErrDamaged  = errors.New("the entry is damaged")
	ErrNewer    = errors.New("the entry was written by a newer jitonce")
	ErrTooLarge = errors.New("the entry is larger than 1 GiB")
)

// A Header holds all that a hit needs, so that a hit parses no JSON.
type Header struct {
	Ref
	Cost     time.Duration // how long the compile took
	BodySize int64
	metaSize int64
}

// Meta describes an entry to people and to `jitonce explain`.
type Meta struct {
	Key
	Notes   map[string]string `json:"notes,omitempty"` // inputs that only the compile revealed
	Created time.Time         `json:"created"`
	Job     string            `json:"job"`
	Node    string            `json:"node"`
	Mode    string            `json:"mode"`
}

// Size is the length of the whole entry.
func (h Header) Size() int64 { return headerSize + h.metaSize + h.BodySize + checksumSize }

func (h Header) encode() []byte {
	order := binary.LittleEndian
	data := order.AppendUint32([]byte(magic), formatVersion)
	data = order.AppendUint32(data, uint32(h.metaSize))
	data = order.AppendUint64(data, uint64(h.BodySize))
	data = append(data, h.Key[:]...)
	data = order.AppendUint64(data, uint64(h.ID))
	return order.AppendUint64(data, uint64(h.Cost))
}

func decodeHeader(data []byte, size int64) (Header, error) {
	order := binary.LittleEndian
	if string(data[:8]) != magic {
		return Header{}, damaged("it does not start like an entry")
	}
	if order.Uint32(data[8:]) > formatVersion {
		return Header{}, ErrNewer
	}
	header := Header{
		metaSize: int64(order.Uint32(data[12:])),
		BodySize: int64(order.Uint64(data[16:])),
		Ref:      Ref{Digest(data[24:56]), ID(order.Uint64(data[56:]))},
		Cost:     time.Duration(order.Uint64(data[64:])),
	}
	if header.metaSize > maxMeta || header.BodySize < 0 || header.BodySize > MaxBody || header.Size() != size {
		return Header{}, damaged("its length is wrong")
	}
	return header, nil
}

// Verify reads all of an entry that is size bytes long, keeping none of it, and checks that it is whole.
func Verify(r io.Reader, size int64) (Header, error) {
	if err := checkSize(size); err != nil {
		return Header{}, err
	}
	hash := xxhash.New()
	var head [headerSize]byte
	var sum [checksumSize]byte
	_, err := io.ReadFull(io.TeeReader(r, hash), head[:])
	if err == nil {
		_, err = io.CopyN(hash, r, size-headerSize-checksumSize)
	}
	if err == nil {
		_, err = io.ReadFull(r, sum[:])
	}
	if err != nil {
		return Header{}, cutShort(err)
	}
	return checkSumAndHeader(head[:], sum[:], hash.Sum64(), size)
}

// checkSumAndHeader looks at the checksum first. Every format ends with one, so an unknown format number
// under a sound checksum means a newer jitonce, and under any other it means damage.
func checkSumAndHeader(head, stored []byte, computed uint64, size int64) (Header, error) {
	if binary.LittleEndian.Uint64(stored) != computed {
		return Header{}, damaged("its checksum is wrong")
	}
	return decodeHeader(head, size)
}

// ReadMeta reads only the front of an entry. It does not verify the checksum, so never load an entry because it
// succeeds.
func ReadMeta(r io.Reader, size int64) (Header, Meta, error) {
	var meta Meta
	header, err := readFront(r, size, &meta)
	if err != nil {
		return Header{}, Meta{}, err
	}
	return header, meta, nil
}

// ReadSummary is a quicker ReadMeta for listing a whole store. Of the parts and notes, it keeps the flavour and the
// signature.
func ReadSummary(r io.Reader, size int64) (Header, Meta, error) {
	var brief struct {
		Runtime, Name string
		Created       time.Time
		Parts         struct{ Flavour, Signature string }
	}
	header, err := readFront(r, size, &brief)
	if err != nil {
		return Header{}, Meta{}, err
	}
	parts := map[string]string{PartFlavour: brief.Parts.Flavour, "signature": brief.Parts.Signature}
	return header, Meta{Key: Key{brief.Runtime, brief.Name, parts}, Created: brief.Created}, nil
}

func readFront(r io.Reader, size int64, meta any) (Header, error) {
	if err := checkSize(size); err != nil {
		return Header{}, err
	}
	var head [headerSize]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return Header{}, cutShort(err)
	}
	header, err := decodeHeader(head[:], size)
	if err != nil {
		return Header{}, err
	}
	text := make([]byte, header.metaSize)
	if _, err := io.ReadFull(r, text); err != nil {
		return Header{}, cutShort(err)
	}
	if json.Unmarshal(text, meta) != nil {
		return Header{}, damaged("its description cannot be read")
	}
	return header, nil
}

func checkSize(size int64) error {
	if size < headerSize+checksumSize || size > MaxSize {
		return damaged("its length is wrong")
	}
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damaged("it is cut short")
	}
	return err
}

func damaged(how string) error { return fmt.Errorf("%w: %s", ErrDamaged, how) }
