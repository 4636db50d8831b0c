// Package entry defines keys, which name the inputs of a compile, and entries, which hold its result.
package entry

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// The parts that the cache adds to every key.
const (
	PartFlavour = "flavour"
	PartSalt    = "salt"
)

// A Key names every input of a compile.
type Key struct {
	Runtime string            `json:"runtime"`
	Name    string            `json:"name"` // for people; not part of the digest
	Parts   map[string]string `json:"parts"`
}

// A Digest is the hash of a Key.
type Digest [sha256.Size]byte

// Digest hashes the runtime and the parts. Each text is preceded by its length, so no two keys give the same bytes.
func (k Key) Digest() Digest {
	text := make([]byte, 0, 2048)
	add := func(word string) {
		text = append(binary.LittleEndian.AppendUint32(text, uint32(len(word))), word...)
	}
	add(k.Runtime)
	for _, name := range slices.Sorted(maps.Keys(k.Parts)) {
		add(name)
		add(k.Parts[name])
	}
	return sha256.Sum256(text)
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ParseDigest undoes Digest.String.
func ParseDigest(text string) (Digest, error) {
	var digest Digest
	if len(text) == hex.EncodedLen(len(digest)) {
		if _, err := hex.Decode(digest[:], []byte(text)); err == nil && digest.String() == text {
			return digest, nil
		}
	}
	return Digest{}, fmt.Errorf("%q is not a key's digest", text)
}

// An ID tells apart the compiles of one key. Later ones tend to be greater.
type ID uint64

// NewID returns an ID for a compile that has just ended.
func NewID() ID { return ID(time.Now().Unix())<<32 | ID(rand.Uint32()) }

func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// ParseID undoes ID.String.
func ParseID(text string) (ID, error) {
	number, err := strconv.ParseUint(text, 16, 64)
	if err != nil || ID(number).String() != text {
		return 0, fmt.Errorf("%q is not an entry's id", text)
	}
	return ID(number), nil
}

// A Ref names one compile of one key, and so one unchanging run of bytes.
type Ref struct {
	Key Digest
	ID  ID
}

func (r Ref) String() string { return r.Key.String() + "." + r.ID.String() }

// ParseRef undoes Ref.String.
func ParseRef(text string) (Ref, error) {
	const dot = 2 * sha256.Size
	if len(text) <= dot || text[dot] != '.' {
		return Ref{}, fmt.Errorf("%q does not name an entry", text)
	}
	key, err := ParseDigest(text[:dot])
	if err != nil {
		return Ref{}, err
	}
	id, err := ParseID(text[dot+1:])
	return Ref{key, id}, err
}
