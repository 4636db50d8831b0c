package store_test

import (
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// unpack makes a store from lines of PATH:BASE64. A fixture is what a release wrote: never change one.
func unpack(t *testing.T, fixture string) *store.Store {
	root := t.TempDir()
	text, err := os.ReadFile(filepath.Join("testdata", fixture))
	must(t, err)
	for line := range strings.FieldsSeq(string(text)) {
		path, encoded, _ := strings.Cut(line, ":")
		content, err := base64.StdEncoding.DecodeString(encoded)
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, path), content, 0o600))
	}
	return store.Open(root, backend.Private)
}

func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	d := unpack(t, "format1.txt")
	marks, err := d.Marks(false)
	must(t, err)
	names := strings.Fields("a b c d e f g h loose aside")
	for _, name := range names {
		state, err := d.Lookup(entry.Key{Runtime: "test", Parts: map[string]string{"source": name}}.Digest())
		if err != nil || len(state.Entries) != 1 {
			t.Fatal(name, state, err)
		}
		e, err := d.Load(state.Entries[0], "")
		must(t, err)
		body, _ := io.ReadAll(e.Body())
		if meta, _ := e.Meta(); string(body) != "code of "+name || meta.Name != name || marks.Revoked[e.Ref] != (name == "aside") {
			t.Errorf("%s is %q, %+v", name, body, meta)
		}
	}
	if count := len(walk(t, d)); count != len(names) || marks.Epoch == "" {
		t.Fatal(count, marks)
	}
}
