package archive

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
	"github.com/jitonce/jitonce/internal/recipe"
)

const roomy = 1 << 30

func exported(t testing.TB, s sample.Store) []byte {
	var data bytes.Buffer
	if _, err := Export(&data, s.Inventory(), nil, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func importInto(s sample.Store, data []byte, maxSize int64) (Imported, error) {
	return Import(bytes.NewReader(data), s.Inventory(), maxSize, s.Location())
}

func TestRoundTrip(t *testing.T) {
	from, to := sample.New(t.TempDir()), sample.New(t.TempDir())
	from.Kernel("small", 10)
	from.Kernel("large", 3<<20)
	bad := from.Kernel("known to be bad", 10)
	if err := errors.Join(os.Truncate(from.File(from.Kernel("damaged", 100)), 90), to.Revoke(bad)); err != nil {
		t.Fatal(err)
	}
	data := exported(t, from)
	for _, want := range [][2]int{{2, 0}, {0, 2}} {
		if done, err := importInto(to, data, roomy); err != nil || [2]int{done.Entries, done.Present} != want || done.SetAside != 1 {
			t.Errorf("got %+v, %v", done, err)
		}
	}
	if names := to.Names(inventory.Filter{}); !slices.Equal(names, []string{"large", "small"}) {
		t.Errorf("the store has %q", names)
	}
}

func TestRecipesTravelButAreNoEntries(t *testing.T) {
	var data bytes.Buffer
	from, to := sample.New(t.TempDir()), sample.New(t.TempDir())
	from.Kernel("small", 10)
	if done, err := Export(&data, from.Inventory(), []recipe.Recipe{{Key: "k", Job: "7"}}, t.TempDir()); err != nil || done.Entries != 1 {
		t.Fatalf("got %+v, %v", done, err)
	}
	for _, added := range []int{1, 0} {
		if done, err := importInto(to, data.Bytes(), roomy); err != nil || done.Entries != added || done.Recipes != added {
			t.Errorf("got %+v, %v", done, err)
		}
	}
	if book, _ := recipe.Read(to.Store); len(book.All) != 1 || len(to.Inventory().Items) != 1 {
		t.Errorf("the store has %v and %v", book.All, to.Inventory().Items)
	}
}

// Never make this file again: it stands for the archives that users keep.
func TestFormat1StillOpens(t *testing.T) {
	text, _ := os.ReadFile("testdata/format1.base64")
	data, _ := base64.StdEncoding.DecodeString(string(text))
	s := sample.New(t.TempDir())
	if done, err := importInto(s, data, roomy); err != nil || done.Entries != 1 {
		t.Fatalf("got %+v, %v", done, err)
	}
	state, _ := s.Lookup(sample.Key("demo.add").Digest())
	e, err := s.Load(state.Entries[0], "")
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(e.Body()); string(body) != "machine code" {
		t.Errorf("the body is %q", body)
	}
}

type member struct {
	tar.Header
	content string
}

func file(name, content string) member {
	return member{tar.Header{Name: name, Size: int64(len(content))}, content}
}

func tarOf(members ...member) []byte {
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	for _, m := range members {
		_ = w.WriteHeader(&m.Header)
		_, _ = w.Write([]byte(m.content))
	}
	_ = w.Close()
	return plain.Bytes()
}

func compress(plain []byte) []byte { return zstd.EncodeTo(nil, plain) }

func soundMembers(t testing.TB) (first, kernel, last member) {
	s := sample.New(t.TempDir())
	ref := s.Kernel("kernel", 100)
	content, _ := os.ReadFile(s.File(ref))
	return file(startName, `{"format":1}`), file("entries/"+ref.String()+".entry", string(content)),
		file(endName, fmt.Sprintf(`{"entries":1,"bytes":%d}`, len(content)))
}

func TestRefusalsAddNothing(t *testing.T) {
	first, kernel, last := soundMembers(t)
	_, other, _ := soundMembers(t)
	archive := func(members ...member) []byte { return compress(tarOf(members...)) }
	link := func(kind byte) member {
		return member{Header: tar.Header{Name: other.Name, Typeflag: kind, Linkname: "../outside"}}
	}
	whole := archive(first, kernel, last)
	s := sample.New(t.TempDir())
	refused := func(name string, data []byte, want ...error) {
		_, err := importInto(s, data, roomy)
		if !slices.ContainsFunc(want, func(w error) bool { return errors.Is(err, w) }) || len(s.Inventory().Items) > 0 {
			t.Fatalf("%s gave %v, want %v and an empty store", name, err, want)
		}
	}
	refused("nothing", nil, ErrForeign)
	refused("text", []byte("hello, world"), ErrForeign)
	refused("another tar", archive(file("README", "")), ErrForeign)
	refused("a path upwards", archive(first, kernel, file("entries/../../outside", "x"), last), ErrForeign)
	refused("an absolute path", archive(first, kernel, file("/"+other.Name, other.content), last), ErrForeign)
	refused("a symbolic link", archive(first, kernel, link(tar.TypeSymlink), last), ErrForeign)
	refused("a hard link", archive(first, kernel, link(tar.TypeLink), last), ErrForeign)
	refused("a later format", archive(file(startName, `{"format":2}`), kernel, last), ErrNewer)
	refused("a huge member", archive(first, kernel, member{Header: tar.Header{Name: other.Name, Size: 1 << 40}}), ErrTooLarge)
	refused("no end", archive(first, kernel), ErrBroken)
	refused("a missing member", archive(first, last), ErrBroken)
	refused("a misnamed entry", archive(first, file(other.Name, kernel.content), last), ErrBroken)
	refused("a damaged entry", archive(first, file(kernel.Name, strings.Replace(kernel.content, "numba", "rumba", 1)), last), ErrBroken)
	refused("endless padding", compress(append(tarOf(first, kernel, last), make([]byte, 1<<20)...)), ErrBroken)
	for length := 1; length < len(whole); length++ {
		refused(fmt.Sprint("a cut at ", length), whole[:length], ErrBroken, ErrForeign)
	}
	if _, err := importInto(s, whole, kernel.Size-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a small store gave %v", err)
	}
	if done, err := importInto(s, whole, kernel.Size); err != nil || done.Entries != 1 {
		t.Errorf("the whole archive gave %+v, %v", done, err)
	}
}

// The input is the tar, since the compressor's checksum would stop nearly every change to an archive.
func FuzzRead(f *testing.F) {
	first, kernel, last := soundMembers(f)
	f.Add(tarOf(first, kernel, last))
	f.Add(tarOf(first, file(strings.Repeat("../", 100), "x")))
	f.Fuzz(func(t *testing.T, plain []byte) {
		_, err := check(bytes.NewReader(compress(plain)), 1<<20, nil)
		if !slices.ContainsFunc([]error{nil, ErrForeign, ErrBroken, ErrNewer, ErrTooLarge}, func(known error) bool { return errors.Is(err, known) }) {
			t.Errorf("an error that says nothing to a user: %v", err)
		}
	})
}
