package recipe

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

func numbered(number int) Recipe {
	return Recipe{
		Key: fmt.Sprint(number), Runtime: "numba", Name: "a\nname", Asked: time.Unix(int64(number), 0).UTC(),
		Body: strings.Repeat("x", 1000), Job: fmt.Sprint("job ", number/2),
	}
}

// Never write this line again: it stands for the stores that users keep.
func TestTheFirstFormStillReads(t *testing.T) {
	lines, _ := os.ReadFile("testdata/first.recipes")
	got := Decode(lines)
	if len(got) != 1 || got[0].Name != "m.f" || got[0].Job != "7" || got[0].Origin.Python != "/bin/python" || got[0].Needs[0] != "ab" {
		t.Errorf("got %+v", got)
	}
}

func TestDamageCostsOnlyItsOwnLine(t *testing.T) {
	all := []Recipe{numbered(0), numbered(1), numbered(2), numbered(4)}
	lines := Encode(all)
	if got := Decode(lines); !reflect.DeepEqual(got, all) {
		t.Fatalf("got %v", got)
	}
	lines[100] ^= 1
	if got := Decode(lines[:len(lines)-5]); !reflect.DeepEqual(got, all[2:3]) {
		t.Errorf("got %v", got)
	}
}

func TestTrimKeepsTheRecipesOfEntriesAndThenTheNewest(t *testing.T) {
	s := store.Open(t.TempDir(), backend.Private)
	for number := range 2 * maxFiles {
		if err := s.SaveRecipes(Encode([]Recipe{numbered(number)})); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct{ room, least int64 }{{MaxBytes, 2 * maxFiles}, {50_000, 20}} {
		files, _ := s.RecipeFiles()
		if err := Trim(s, files, step.room, func() map[string]bool { return map[string]bool{"3": true} }); err != nil {
			t.Fatal(err)
		}
		files, _ = s.RecipeFiles()
		book, _ := Read(s)
		_, hasUsed := book.Find("3")
		_, hasNewest := book.Find(fmt.Sprint(2*maxFiles - 1))
		if len(files) != 1 || Size(files) > step.room || int64(len(book.All)) < step.least || !hasUsed || !hasNewest {
			t.Errorf("with room for %d: %d files of %d bytes, %d recipes, %v, %v", step.room, len(files), Size(files), len(book.All), hasUsed, hasNewest)
		}
	}
}

func TestAFileThatAnybodyCanWriteIsPassedOver(t *testing.T) {
	s := store.Open(t.TempDir(), backend.Private)
	if added, err := Add(s, []Recipe{numbered(1)}); added != 1 || err != nil {
		t.Fatal(added, err)
	}
	files, _ := s.RecipeFiles()
	if err := os.Chmod(filepath.Join(s.Location(), files[0].Name()), 0o666); err != nil {
		t.Fatal(err)
	}
	if book, err := Read(s); len(book.All) != 0 || err != nil {
		t.Errorf("got %v, %v", book.All, err)
	}
}

func FuzzDecode(f *testing.F) {
	_, text, _ := bytes.Cut(Encode([]Recipe{numbered(1)}), []byte(" "))
	f.Add(bytes.TrimSpace(text))
	f.Fuzz(func(t *testing.T, text []byte) {
		Decode(text)
		found := Decode(fmt.Appendf(nil, "%s %s", checksum(text), text))
		if again := Decode(Encode(found)); len(again) > len(found) || len(NewBook(found).Reach([]string{"1"})) > len(found) {
			t.Errorf("%d recipes became %d", len(found), len(again))
		}
	})
}
