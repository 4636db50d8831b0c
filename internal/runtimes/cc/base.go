package cc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
)

// Runtimes build equal code in a new directory each time. If that directory's path were in the key or in the entry, no
// later build would hit. So a compile may have a base: one directory that keys and entries name by baseMark instead.
//
// Only search flags, unused macros and the names of inputs move with the base. Where its path reaches the compile in
// any other way, the base is either not used, or the entry is pinned to it by an input of kind baseName.

// BaseVariable lists the directories that hooks and the `builders` setting offer as bases, separated as in PATH.
const BaseVariable = config.InternalPrefix + "BASE"

const baseMark = "\x00base\x00"

type base struct {
	path string // empty if the compile has none
	// A program may use the path in __FILE__ to find its files. So that is changed only in a directory that was
	// named as a base, and not in one that is merely temporary.
	isNamed bool
	// All of the inputs are inside. Debug information then points at no file that lasts, so its names do not matter.
	hasInputs bool
	// The directories of the flags that move with it.
	headerDirs, libraryDirs []string
}

// chooseBase takes the first directory that holds an input or the output: a named one, or else a temporary one.
// It then takes that directory out of the key and, by the compiler's own flags, out of the output.
func (c *command) chooseBase(named []string) {
	if c.header || c.instrumented { // their paths cannot all be mapped
		return
	}
	var files []string
	for _, path := range append(c.inputFiles(), c.output) {
		path, _ = filepath.Abs(path)
		files = append(files, path)
	}
	inputs := files[:len(files)-1]
	for i, path := range append(slices.Clone(named), temporaryDirectoryOf(files[0])) {
		b := base{path: filepath.Clean(path), isNamed: i < len(named)}
		if b.isPlain() && slices.ContainsFunc(files, b.holds) {
			b.hasInputs = !c.readsStdin() && !slices.ContainsFunc(inputs, func(path string) bool { return !b.holds(path) })
			c.useBase(b)
			return
		}
	}
}

// temporaryDirectoryOf returns the directory that mkdtemp could have made for a file. It is empty if there is none.
func temporaryDirectoryOf(file string) string {
	for _, root := range []string{filepath.Clean(os.TempDir()), "/tmp"} {
		if rest, inside := strings.CutPrefix(file, root+"/"); inside {
			if name, _, nested := strings.Cut(rest, "/"); nested {
				return root + "/" + name
			}
			break
		}
	}
	return ""
}

func (c *command) useBase(b base) {
	words := slices.Clone(c.keyWords)
	for _, flag := range c.pathFlags {
		if b.holds(flag.value) {
			words[flag.word] = strings.TrimSuffix(words[flag.word], flag.value) + b.hide(flag.value)
			if flag.name == "-L" {
				b.libraryDirs = append(b.libraryDirs, filepath.Clean(flag.value))
			} else {
				b.headerDirs = append(b.headerDirs, filepath.Clean(flag.value))
			}
		}
	}
	// CMake projects often define a string that holds their directory, and seldom use it. If the code does, the string
	// shows in the preprocessor's output, which pins the entry.
	for i, word := range words {
		name, text, _ := strings.Cut(word, `="`)
		if path, closed := strings.CutSuffix(text, `"`); closed && strings.HasPrefix(name, "-D") && (base{path: path}).isPlain() {
			words[i] = name + `="` + b.hide(path) + `"`
		}
	}
	compiler, _ := filepath.Abs(lookPath(c.compiler))
	others := append(slices.Clone(words), compiler)
	for _, value := range compileVariables() {
		others = append(others, value)
	}
	text := strings.Join(others, "\n")
	if strings.Contains(text, b.path) { // as in -Wl,-rpath,/base
		return
	} else if !b.isNamed && (strings.Contains(text, "-ffile-prefix-map") || strings.Contains(text, "-fmacro-prefix-map")) {
		return // __FILE__ may then hold a part of the path, which pinIf would not recognise
	}
	c.base, c.keyWords = b, words
	if flag := "-fdebug-prefix-map="; len(c.sources) > 0 && (b.isNamed || c.hasPaths) {
		if b.isNamed {
			flag = "-ffile-prefix-map="
		}
		c.words, c.compile = append(c.words, flag+b.path+"=."), append(c.compile, flag+b.path+"=.")
	}
}

// isPlain is false of a path that a flag, a message or a dependency file would have to escape.
func (b base) isPlain() bool {
	return filepath.IsAbs(b.path) && b.path != "/" && !strings.ContainsFunc(b.path, func(r rune) bool { return !isPathCharacter(r) })
}

func isPathCharacter(r rune) bool {
	return r != '$' && isWordCharacter(r) || strings.ContainsRune("/.+-@", r)
}

func (b base) holds(path string) bool {
	return b.path != "" && (path == b.path || strings.HasPrefix(path, b.path+"/"))
}

// hide puts the mark in place of the base, in a path or in each of a list that has one on a line.
func (b base) hide(paths string) string {
	lines := strings.Split(paths, "\n")
	for i, path := range lines {
		if b.holds(path) {
			lines[i] = baseMark + path[len(b.path):]
		}
	}
	return strings.Join(lines, "\n")
}

// hideIn does the same wherever a path in text starts with the base.
func (b base) hideIn(text string) string {
	if b.path == "" {
		return text
	}
	var hidden strings.Builder
	for at := 0; ; {
		before, after, found := strings.Cut(text[at:], b.path)
		if hidden.WriteString(before); !found {
			return hidden.String()
		}
		at += len(before)
		starts := at == 0 || !isPathCharacter(rune(text[at-1]))
		if starts && (after == "" || after[0] == '/' || !isPathCharacter(rune(after[0]))) {
			hidden.WriteString(baseMark)
		} else {
			hidden.WriteString(b.path)
		}
		at += len(b.path)
	}
}

func (b base) restore(text string) string { return strings.ReplaceAll(text, baseMark, b.path) }

// showsInDebugInfo is true if the output names the working directory and the sources, and those names matter.
func (c *command) showsInDebugInfo() bool { return c.hasPaths && !c.base.hasInputs }

// pinIf makes the entry valid for this base alone, if its path is in the text.
func (rec *recorder) pinIf(text string) {
	if rec.base.path != "" && strings.Contains(text, rec.base.path) {
		rec.add(baseName, location{path: "the build directory"})
	}
}

// pinIfReachedFromOutside pins the entry if a search of a directory outside the base leads into it, as -I/tmp does with
// <base/k.h>. A build in another base would read that same file, while the check of a hit would look in its own base.
func (rec *recorder) pinIfReachedFromOutside(directory, path string) {
	if rec.base.holds(path) && !rec.base.holds(directory) {
		rec.pinIf(path)
	}
}

// pinLibrary does the same for a file that the linker has read, unless a -l found it through a -L that moves.
// Otherwise a wrapper or a linker script has named it. A script may also name what a -l finds, so its text counts.
func (rec *recorder) pinLibrary(path string) {
	const longestScript = 4096
	named := slices.Contains(rec.libraries, libraryName(path)) || slices.Contains(rec.libraries, ":"+filepath.Base(path))
	if moves := named && slices.Contains(rec.base.libraryDirs, filepath.Dir(path)); rec.base.holds(path) && !moves {
		rec.pinIf(path)
	} else if info, err := os.Stat(path); err == nil && info.Size() <= longestScript && rec.base.libraryDirs != nil {
		text, _ := os.ReadFile(path)
		rec.pinIf(string(text))
	}
}

// pinToolchain pins the entry if the compiler looks inside the base for a reason other than the flags that move with it.
func (rec *recorder) pinToolchain(r report) {
	for _, path := range slices.Concat(r.quoteDirs, r.angleDirs, r.droppedDirs) {
		if !slices.Contains(rec.base.headerDirs, filepath.Clean(path)) {
			rec.pinIf(path)
		}
	}
	rec.pinIf(strings.Join(slices.Concat(r.libraryDirs, r.toolDirs, r.programs, r.specs), "\n"))
}
