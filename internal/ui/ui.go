// Package ui writes for people and for scripts: messages, tables and JSON.
package ui

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Say writes one line to stderr, in one piece so that ranks do not interleave.
func Say(text string) { _, _ = os.Stderr.WriteString("jitonce: " + Text(text) + "\n") }

// Text spells out the characters that a terminal would obey or hide.
func Text(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var safe strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\ufffd") {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// JSON writes a value for scripts.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// IsTerminal reports whether a person is likely to be reading w.
func IsTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// A Style is a terminal's code for how text looks.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint styles text if w is a terminal whose user wants colour.
func Paint(w io.Writer, style Style, text string) string {
	if !IsTerminal(w) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Table writes rows in aligned columns. A heading that starts with > aligns its column to the right.
func Table(w io.Writer, headings []string, rows [][]string) error {
	titles := make([]string, len(headings))
	for i, heading := range headings {
		titles[i] = strings.TrimPrefix(heading, ">")
	}
	widths := make([]int, len(headings))
	rows = append([][]string{titles}, rows...)
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Text(cell)))
		}
	}
	out := bufio.NewWriter(w)
	for number, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			width := -widths[i]
			if titles[i] != headings[i] {
				width = widths[i]
			}
			cells[i] = fmt.Sprintf("%*s", width, Text(cell))
		}
		line := strings.TrimRight(strings.Join(cells, "  "), " ")
		if number == 0 {
			line = Paint(w, Bold, line)
		}
		fmt.Fprintln(out, line)
	}
	return out.Flush()
}
