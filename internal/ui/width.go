package ui

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

const (
	usualWidth = 80
	leastWidth = 40 // in fewer columns, wrapped text is harder to read than text that the terminal breaks
)

// Width is how many columns a line of w may take. Output that is piped, as to `less`, still ends on the terminal
// that stderr has.
func Width(w io.Writer) int {
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return max(columns, leastWidth)
	}
	for _, stream := range []io.Writer{w, os.Stderr} {
		if file, isFile := stream.(*os.File); isFile {
			if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return max(columns, leastWidth)
			}
		}
	}
	return usualWidth
}

// Wrap makes text safe to show, and breaks it into lines of at most width characters, each ending in a newline.
// The first line starts with first, and the others with rest. A line breaks at a space, if it can at one outside
// backquotes and not after a digit, so that a command stays whole and a number keeps its unit.
func Wrap(text string, width int, first, rest string) string {
	var lines strings.Builder
	left, quoted := []rune(Text(text)), false
	for prefix := first; ; prefix = rest {
		room := max(width-len([]rune(prefix)), 1)
		if len(left) <= room {
			return lines.String() + prefix + string(left) + "\n"
		}
		end := breakPoint(left[:room+1], quoted)
		line := string(left[:end])
		lines.WriteString(prefix + line + "\n")
		quoted = quoted != (strings.Count(line, "`")%2 == 1)
		if left = []rune(strings.TrimLeft(string(left[end:]), " ")); len(left) == 0 {
			return lines.String()
		}
	}
}

// breakPoint chooses where to end a line that is one character too long. quoted says whether it begins in backquotes.
func breakPoint(line []rune, quoted bool) int {
	lastSpace, lastUnquoted := 0, 0
	for i, character := range line {
		if quoted = quoted != (character == '`'); character == ' ' {
			if lastSpace = i; !quoted && (i == 0 || !unicode.IsDigit(line[i-1])) {
				lastUnquoted = i
			}
		}
	}
	return cmp.Or(lastUnquoted, lastSpace, len(line)-1)
}
