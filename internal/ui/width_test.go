package ui

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWrapKeepsACommandWhole(t *testing.T) {
	got := Wrap("to store them, use `--numba all` next time", 30, "- ", "  ")
	if want := "- to store them, use\n  `--numba all` next time\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzWrap(f *testing.F) {
	f.Add("a `b c` "+strings.Repeat("é", 50)+"\x1b[0m", uint8(9))
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		width := int(room) + 3
		wrapped := Wrap(text, width, "  ", " ")
		for line := range strings.Lines(wrapped) {
			if utf8.RuneCountInString(line) > width+1 {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
		bare := strings.NewReplacer(" ", "", "\n", "")
		if bare.Replace(wrapped) != bare.Replace(Text(text)) {
			t.Fatalf("%q became %q", text, wrapped)
		}
	})
}
