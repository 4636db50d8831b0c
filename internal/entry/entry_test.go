package entry

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
)

func sealed(t testing.TB, body []byte) (Ref, []byte) {
	key := Key{Runtime: "test", Name: "kernel", Parts: map[string]string{"source": "x"}}
	e, err := Seal(key.Digest(), Meta{Key: key}, time.Second, bytes.NewReader(body), int64(len(body)), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	data, _ := io.ReadAll(e.Bytes())
	return e.Ref, data
}

func read(data []byte, want Ref, spool string) (*Entry, error) {
	return Read(bytes.NewReader(data), int64(len(data)), want, spool)
}

func TestAnEntryComesBackAsItWasSealed(t *testing.T) {
	for _, size := range []int{0, 1000, 3 * maxInMemory} {
		want, spool := bytes.Repeat([]byte{7}, size), t.TempDir()
		ref, data := sealed(t, want)
		e, err := read(data, ref, spool)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(e.Body())
		meta, _ := e.Meta()
		left, _ := os.ReadDir(spool)
		if !bytes.Equal(body, want) || meta.Name != "kernel" || e.Cost != time.Second || len(left) != 0 {
			t.Errorf("%d bytes came back as %d, %+v, leaving %v", size, len(body), meta, left)
		}
		e.Close()
	}
}

func TestEveryCutAndEveryFlippedBitIsDamage(t *testing.T) {
	ref, data := sealed(t, []byte("machine code"))
	variants := [][]byte{append(bytes.Clone(data), 0)}
	for i := range 8 * len(data) {
		flipped := bytes.Clone(data)
		flipped[i/8] ^= 1 << (i % 8)
		variants = append(variants, flipped, data[:i/8])
	}
	for _, variant := range variants {
		_, readErr := read(variant, ref, "")
		_, verifyErr := Verify(bytes.NewReader(variant), int64(len(variant)))
		if !errors.Is(readErr, ErrDamaged) || !errors.Is(verifyErr, ErrDamaged) {
			t.Fatalf("%x: %v, %v", variant, readErr, verifyErr)
		}
	}
}

func TestAnEntryUnderAnotherNameIsDamage(t *testing.T) {
	ref, data := sealed(t, nil)
	ref.Key[0]++
	if _, err := read(data, ref, ""); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func withChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint64(bytes.Clone(data), xxhash.Sum64(data))
}

func TestANewerFormatIsNotDamage(t *testing.T) {
	ref, data := sealed(t, nil)
	data[8]++
	if _, err := read(withChecksum(data[:len(data)-checksumSize]), ref, ""); !errors.Is(err, ErrNewer) {
		t.Fatal(err)
	}
}

func TestSizesPastTheLimitAreRefusedUnread(t *testing.T) {
	_, sealErr := Seal(Digest{}, Meta{}, 0, nil, MaxBody+1, "")
	_, readErr := Read(nil, MaxSize+1, Ref{}, "")
	if !errors.Is(sealErr, ErrTooLarge) || !errors.Is(readErr, ErrDamaged) {
		t.Fatal(sealErr, readErr)
	}
}

func TestKeysThatReadAlikeDiffer(t *testing.T) {
	seen := map[Digest]bool{}
	for _, key := range []Key{
		{Runtime: "a", Parts: map[string]string{"b": "c"}},
		{Runtime: "ab", Parts: map[string]string{"": "c"}},
		{Runtime: "a", Parts: map[string]string{"bc": ""}},
		{Runtime: "a", Parts: map[string]string{"b": "", "c": ""}},
		{Runtime: "abc"},
	} {
		if seen[key.Digest()] {
			t.Errorf("%+v has another key's digest", key)
		}
		seen[key.Digest()] = true
	}
}

// The checksum is added, so that the fuzzer reaches what lies behind it.
func FuzzEntry(f *testing.F) {
	_, data := sealed(f, []byte("machine code"))
	f.Add(data[:len(data)-checksumSize])
	f.Fuzz(func(t *testing.T, content []byte) {
		data := withChecksum(content)
		header, err := Verify(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		e, err := read(data, header.Ref, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		_, _ = e.Meta()
		if body, _ := io.ReadAll(e.Body()); int64(len(body)) != header.BodySize || !bytes.HasSuffix(content, body) {
			t.Fatalf("the body of %x is not %x", content, body)
		}
	})
}
