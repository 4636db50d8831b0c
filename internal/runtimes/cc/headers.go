package cc

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// timeMarker is what the date and time macros expand to in a trace.
const timeMarker = "jitonce_saw_the_clock"

// A headerSearch replays one source's includes, to learn which files were read and which would have been read instead.
type headerSearch struct {
	*recorder
	report
	source  int
	stack   []location // the files being read
	next    location   // what the last directive found
	beside  [][]byte   // the names of the source and of the headers found through its directory
	scanned map[location]bool
	asked   *regexp.Regexp
}

// addHeaders reads the output of the preprocessor, run with -dI, for the source with this number.
func (rec *recorder) addHeaders(number int, r report, text, stdin []byte) {
	path := rec.sources[number-1].path
	h := headerSearch{recorder: rec, report: r, source: number, scanned: map[location]bool{}}
	// Any name in brackets counts, because projects wrap __has_include in macros of their own.
	h.asked = regexp.MustCompile(`\w\s*\(\s*(<[^<>\n]+>|"[^"\n]+")\s*\)`)
	if path == stdinName {
		h.stack = []location{{}}
		h.scanText(location{}, stdin)
	} else {
		h.stack = []location{{number, filepath.Base(path)}}
		h.beside = [][]byte{[]byte(filepath.Base(path))}
		h.scan(h.stack[0])
	}
	h.find(h.candidates(location{}, "<stdc-predef.h>"), false)
	for _, name := range rec.forced {
		h.find(h.candidates(location{}, `"`+name+`"`), true)
	}
	for line := range bytes.Lines(text) {
		h.read(line)
	}
}

func (h *headerSearch) read(line []byte) {
	switch {
	case bytes.HasPrefix(line, []byte("# ")):
		h.marker(strings.TrimSpace(string(line)))
	case bytes.HasPrefix(line, []byte("#include")), bytes.HasPrefix(line, []byte("#import")):
		h.directive(string(line))
	case bytes.HasPrefix(line, []byte("#define")): // shown under -g3
	case bytes.Contains(line, []byte(timeMarker)):
		h.refuse("it uses the date or time")
	case bytes.Contains(line, []byte(".incbin")), bytes.Contains(line, []byte(".include ")):
		h.refuse("its assembly reads a file")
	case bytes.Contains(line, []byte("__builtin_FILE")), bytes.Contains(line, []byte("__builtin_source_location")),
		bytes.IndexByte(line, '"') >= 0 && slices.ContainsFunc(h.beside, func(name []byte) bool { return bytes.Contains(line, name) }):
		h.add(sourceName, location{h.source, "the source's name"})
	}
}

// marker follows a line such as `# 1 "k.h" 1`, whose first flag is 1 on entering a file and 2 on returning to one.
func (h *headerSearch) marker(line string) {
	open, shut := strings.IndexByte(line, '"'), strings.LastIndexByte(line, '"')
	if open >= shut {
		return
	}
	if flags := line[shut+1:]; strings.HasPrefix(flags, " 2") && len(h.stack) > 1 {
		h.stack = h.stack[:len(h.stack)-1]
	} else if strings.HasPrefix(flags, " 1") {
		path, err := strconv.Unquote(line[open : shut+1])
		entered := h.next
		if err != nil {
			h.refuse("a header has an unusual name")
		} else if strings.HasPrefix(path, "<") {
			entered = location{}
		} else if !sameFile(path, h.locate(entered)) {
			entered = location{path: path}
			h.add(content, entered)
			h.scan(entered)
		}
		h.stack = append(h.stack, entered)
	}
}

func (h *headerSearch) directive(line string) {
	verb, name, _ := strings.Cut(line, " ")
	end := strings.IndexAny(name[min(1, len(name)):], `">`)
	if end < 0 {
		return
	}
	candidates := h.candidates(h.stack[len(h.stack)-1], name[:end+2])
	if verb == "#include_next" {
		for _, candidate := range candidates {
			h.find([]location{candidate}, false)
		}
	} else {
		h.find(candidates, len(h.stack) == 1)
	}
}

// candidates lists, in order, where the compiler looks for a name that is still in its quotes or brackets.
func (h *headerSearch) candidates(includer location, spelled string) []location {
	name := spelled[1 : len(spelled)-1]
	if filepath.IsAbs(name) {
		return []location{{path: name}}
	}
	var locations []location
	directories := h.angleDirs
	if spelled[0] == '"' {
		directory, _ := filepath.Split(includer.path)
		locations = append(locations, location{includer.source, directory + name})
		directories = slices.Concat(h.quoteDirs, h.angleDirs)
	}
	for _, directory := range directories {
		locations = append(locations, location{path: directory + "/" + name})
	}
	return locations
}

func (h *headerSearch) find(candidates []location, mayBePrecompiled bool) {
	for _, candidate := range candidates {
		if mayBePrecompiled {
			for _, suffix := range []string{".gch", ".pch"} {
				if h.add(content, location{candidate.source, candidate.path + suffix}) == isDirectory {
					h.refuse("it has a directory of precompiled headers")
				}
			}
		}
		if h.exists(candidate) {
			h.add(content, candidate)
			h.scan(candidate)
			h.next = candidate
			return
		}
	}
}

// exists records a missing file by its highest missing directory, which many others share.
func (h *headerSearch) exists(p location) bool {
	if info, err := os.Stat(h.locate(p)); err == nil && !info.IsDir() {
		return true
	}
	for {
		parent := location{p.source, p.path[:max(0, strings.LastIndexByte(p.path, '/'))]}
		if _, err := os.Stat(h.locate(parent)); parent.path == "" || err == nil {
			break
		}
		p = parent
	}
	if h.add(presence, p) == isFile {
		h.add(content, p)
	}
	return false
}

func (h *headerSearch) scan(file location) {
	if h.scanned[file] {
		return
	}
	h.scanned[file] = true
	if file.source != 0 {
		h.beside = append(h.beside, []byte(filepath.Base(file.path)))
	}
	text, err := os.ReadFile(h.locate(file))
	if err != nil {
		h.refuse("%v", err)
	}
	h.scanText(file, text)
}

// scanText finds what the preprocessor's output does not show: the files whose mere presence it tests.
func (h *headerSearch) scanText(file location, text []byte) {
	for line := range bytes.Lines(bytes.ReplaceAll(text, []byte("\\\n"), nil)) {
		directive, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("#"))
		if !ok {
			continue
		}
		directive = bytes.TrimSpace(directive)
		if bytes.HasPrefix(directive, []byte("embed")) {
			h.refuse("it embeds a file")
		}
		tests := bytes.HasPrefix(directive, []byte("if")) || bytes.HasPrefix(directive, []byte("elif"))
		if !bytes.Contains(directive, []byte("__has_include")) && (!tests || !bytes.ContainsAny(directive, `<"`)) {
			continue
		}
		names := h.asked.FindAllSubmatch(directive, -1)
		if tests && asksByMacro(directive) {
			h.refuse("%s tests for a header that a macro names", h.locate(file))
		}
		for _, name := range names {
			for _, candidate := range h.candidates(file, string(name[1])) {
				if h.exists(candidate) {
					h.add(presence, candidate)
				}
			}
		}
	}
}

// asksByMacro is true of `#if __has_include(NAME)`.
func asksByMacro(directive []byte) bool {
	for _, after := range bytes.Split(directive, []byte("__has_include"))[1:] {
		argument, called := bytes.CutPrefix(bytes.TrimSpace(bytes.TrimPrefix(after, []byte("_next"))), []byte("("))
		if argument = bytes.TrimSpace(argument); called && len(argument) > 0 && argument[0] != '<' && argument[0] != '"' {
			return true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
