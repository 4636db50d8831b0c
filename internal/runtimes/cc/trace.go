package cc

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// timeMarker is what the date and time macros expand to in a trace.
const timeMarker = "jitonce_saw_the_clock"

// A trace is what the preprocessor printed for one source.
type trace struct {
	report   report
	text     string // the preprocessed source, with its #include and #define lines
	warnings int
	err      error
}

// trace preprocesses a source, by way of run.
func (c *command) trace(s source, run func(*exec.Cmd) error) trace {
	arguments := append(slices.Clone(c.compile), "-E", "-v", "-dI", "-dD", "-Wno-error", "-Wno-builtin-macro-redefined")
	for _, macro := range []string{"__DATE__", "__TIME__", "__TIMESTAMP__"} {
		arguments = append(arguments, fmt.Sprintf(`-D%s="%s"`, macro, timeMarker))
	}
	if s.language != "" {
		arguments = append(arguments, "-x", s.language)
	}
	var text, messages strings.Builder
	preprocessor := exec.Command(c.compiler, append(arguments, s.path)...)
	preprocessor.Env = append(os.Environ(), "LC_ALL=C")
	preprocessor.Stdin, preprocessor.Stdout, preprocessor.Stderr = bytes.NewReader(c.stdin), &text, &messages
	err := run(preprocessor)
	return trace{parseReport(messages.String()), text.String(), strings.Count(messages.String(), "warning: "), err}
}

// digest leaves out the paths in line markers, since equal compiles may have their sources in different directories.
func (t trace) digest() string {
	text := fmt.Appendln(nil, t.warnings, t.err)
	for line := range strings.Lines(t.text) {
		if strings.HasPrefix(line, "# ") {
			line, _, _ = strings.Cut(line, `"`)
		}
		text = append(text, line...)
	}
	return digest(text)
}

// preprocess returns the digest of a fresh trace of the source with this number.
func (c *command) preprocess(number int) string {
	if c.traced == nil {
		c.traced = map[int]string{}
	}
	if c.traced[number] == "" && number > 0 && number <= len(c.sources) {
		c.traced[number] = c.trace(c.sources[number-1], (*exec.Cmd).Run).digest()
	}
	return c.traced[number]
}
