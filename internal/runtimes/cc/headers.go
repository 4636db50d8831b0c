package cc

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A headerSearch replays one source's includes, to learn which files were read and which would have been read instead.
type headerSearch struct {
	*recorder
	report
	conditions *conditions
	stack      []location // the files being read
	next       location   // what the last directive found
	found      []location // every file that the replay has found
	beside     []string   // the names of the source and of the headers that were found through its directory
}

// addHeaders records what the source with this number depends on, given its trace and the compiler's output.
func (rec *recorder) addHeaders(number int, t trace, output []byte) {
	h := headerSearch{recorder: rec, report: t.report, conditions: newConditions(), stack: []location{{}}}
	if path := rec.sources[number-1].path; path == stdinName {
		h.conditions.readFile(location{}, string(rec.stdin))
	} else {
		h.stack[0] = location{number, filepath.Base(path)}
		h.scan(h.stack[0])
	}
	h.find(h.candidates(location{}, "<stdc-predef.h>"), false)
	for _, name := range rec.forced {
		h.find(h.candidates(location{}, `"`+name+`"`), true)
	}
	quotesPath := false
	for line := range strings.Lines(t.text) {
		switch {
		case strings.HasPrefix(line, "# "):
			h.marker(strings.TrimSpace(line))
		case startsWithAny(line, "#include", "#import"):
			h.directive(line)
		case strings.HasPrefix(line, "#define "):
			h.conditions.define(strings.TrimPrefix(line, "#define "))
		case strings.Contains(line, "__builtin_FILE"), strings.Contains(line, "__builtin_source_location"):
			quotesPath = true
		}
	}
	h.addTestedHeaders(number, t)

	literals := stringLiterals(t.text)
	rec.pinIf(literals)
	if quotesPath && !rec.base.isNamed {
		rec.pinIf(rec.base.path)
	}
	if strings.Contains(literals, timeMarker) {
		rec.refuseForGood("it uses the date or time")
	}
	if directive := assemblerReadsFile().FindString(literals); directive != "" {
		rec.refuseForGood("its assembly may read a file, since it has %s", directive)
	}
	// __FILE__ shows as a literal. Clang also names a lambda or an unnamed type by its place, as in k.cpp:3:9.
	if quotesPath || slices.ContainsFunc(h.beside, func(name string) bool {
		return strings.Contains(literals, name) || bytes.Contains(output, []byte(name+":"))
	}) {
		rec.add(sourceName, location{number, "the source's name"})
	}
}

// addTestedHeaders records the headers that __has_include may have looked for. Where the text leaves that in doubt,
// it records the preprocessor's whole output instead.
func (h *headerSearch) addTestedHeaders(number int, t trace) {
	h.conditions.finish()
	if h.conditions.unsure {
		if h.add(preprocessed, location{number, "the preprocessor's output"}) != t.digest() {
			h.refuse("its headers changed during the compile")
		}
		return
	}
	for _, test := range h.conditions.tests {
		for _, candidate := range h.candidates(test.file, test.name) {
			if h.exists(candidate) {
				h.add(presence, candidate)
			}
		}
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
			// A file that the replay never found means that the compiler searches in a way that we do not know.
			isEntered := func(file location) bool {
				return filepath.Base(file.path) == filepath.Base(path) && sameFile(path, h.locate(file))
			}
			h.conditions.unsure = h.conditions.unsure || !slices.ContainsFunc(h.found, isEntered)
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
		h.pinIf(name)
		return []location{{path: name}}
	}
	var locations []location
	directories := h.angleDirs
	if spelled[0] == '"' {
		directory, _ := filepath.Split(includer.path)
		locations = append(locations, location{includer.source, directory + name})
		if includer.source == 0 {
			h.pinIfReachedFromOutside(directory, directory+name)
		}
		directories = slices.Concat(h.quoteDirs, h.angleDirs)
	}
	for _, directory := range directories {
		locations = append(locations, location{path: directory + "/" + name})
		h.pinIfReachedFromOutside(directory, directory+"/"+name)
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
	if slices.Contains(h.found, file) {
		return
	}
	h.found = append(h.found, file)
	if file.source != 0 {
		h.beside = append(h.beside, filepath.Base(file.path))
	}
	text, err := os.ReadFile(h.locate(file))
	if err != nil {
		h.refuse("%v", err)
	}
	h.conditions.readFile(file, string(text))
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
