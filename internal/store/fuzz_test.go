package store

import (
	"bytes"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/entry"
)

func FuzzIndex(f *testing.F) {
	f.Add(newPack(7, []member{{size: 100, modified: 5}, {size: 80}}).encodeIndex())
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := readIndex(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data, p.encodeIndex()) {
			t.Fatalf("%x was read as %+v", data, p)
		}
	})
}

func FuzzChores(f *testing.F) {
	f.Add(worker{Packing, 5, 6, 1, "node-7"}.name(), (&packList{make([]entry.Ref, 2), 1}).encode())
	f.Fuzz(func(t *testing.T, name string, checkpoint []byte) {
		if w, ok := parseWorker(name); ok && (w.attempt < 0 || isCheckpoint(name) || isEpoch(name)) {
			t.Fatalf("%q was read as %+v", name, w)
		}
		if list := decodePackList(checkpoint); list != nil && (list.done > len(list.refs) || !bytes.Equal(list.encode(), checkpoint)) {
			t.Fatalf("%x was read as %+v", checkpoint, list)
		}
	})
}

func FuzzNames(f *testing.F) {
	key := strings.Repeat("ab", 32)
	f.Add(key+".0.lease", key+".0.holder.3.aaaaaaaa-bbbbbbbb.beat")
	f.Add(key+".0123456789abcdef.entry", key+".0123456789abcdef.entry.0123456789abcdef.tmp")
	f.Add(key+".unstorable", key+".0123456789abcdef.record.0123456789abcdef.tmp")
	f.Add(".lease", "aside."+key+".0123456789abcdef")
	f.Fuzz(func(t *testing.T, first, second string) {
		if ref, ok := parseEntryName(first); ok && (ref.String()+entrySuffix != first || isTemporary(first) || isRecord(first)) {
			t.Fatalf("%q was read as %v", first, ref)
		}
		if ref, ok := parseName(second, revokedPrefix, "", entry.ParseRef); ok && (revokedPrefix+ref.String() != second || isEpoch(second)) {
			t.Fatalf("%q was read as %v", second, ref)
		}
		if isTemporary(second) && !strings.HasSuffix(second, temporarySuffix) {
			t.Fatalf("%q counts as temporary", second)
		}
		if lease := latestLease([]string{first, second}); lease != nil && !strings.Contains(first+second, leaseSuffix) {
			t.Fatalf("%q and %q were read as %+v", first, second, lease)
		}
	})
}
