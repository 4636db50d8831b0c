package cc

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A report is what a compiler says of itself under -v. Behind a wrapper such as mpicc, it is the real one that speaks.
type report struct {
	quoteDirs, angleDirs []string
	droppedDirs          []string // those that are missing or repeat others, at least
	libraryDirs          []string
	toolDirs             []string
	programs             []string
	specs                []string
	isGCC, complete      bool
}

var directoryFlag = lazyPattern(` -(?:I|iquote|idirafter|(?:c-|cxx-)?isystem) ?(?:"((?:[^"\\]|\\.)*)"|([^\s"]+))`)

func parseReport(text string) report {
	var r report
	var list *[]string
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, `#include "..."`):
			list = &r.quoteDirs
		case strings.HasPrefix(line, "#include <...>"):
			list = &r.angleDirs
		case line == "End of search list.":
			list, r.complete = nil, true
		case list != nil:
			*list = append(*list, strings.TrimPrefix(line, " "))
		case startsWithAny(line, `ignoring nonexistent directory "`, `ignoring duplicate directory "`):
			_, path, _ := strings.Cut(line, `"`)
			r.droppedDirs = append(r.droppedDirs, strings.TrimSuffix(path, `"`))
		case strings.HasSuffix(line, ": not a directory"):
			_, path, _ := strings.Cut(line, "warning: ")
			r.droppedDirs = append(r.droppedDirs, strings.TrimSuffix(path, ": not a directory"))
		case strings.HasPrefix(line, "Reading specs from "):
			r.specs = append(r.specs, strings.TrimPrefix(line, "Reading specs from "))
		case strings.HasPrefix(line, "Configuration file: "):
			r.specs = append(r.specs, strings.TrimPrefix(line, "Configuration file: "))
		case strings.HasPrefix(line, ` "`):
			path, _, _ := strings.Cut(line[2:], `"`)
			r.programs = append(r.programs, path)
			// Clang reports a repeated directory by the name of the first, so the names come from its command line.
			for _, flag := range directoryFlag().FindAllStringSubmatch(line, -1) {
				r.droppedDirs = append(r.droppedDirs, strings.NewReplacer(`\\`, `\`, `\`, "").Replace(flag[1])+flag[2])
			}
		case strings.HasPrefix(line, " /"):
			path, _, _ := strings.Cut(line[1:], " -")
			r.programs = append(r.programs, path)
		case name == "COLLECT_GCC":
			r.programs, r.isGCC = append(r.programs, value), true
		case name == "LIBRARY_PATH":
			r.libraryDirs = filepath.SplitList(value)
		case name == "COMPILER_PATH":
			r.toolDirs = filepath.SplitList(value)
		}
	}
	return r
}

func (rec *recorder) addToolchain(r report) {
	if !r.complete {
		rec.refuseForGood("the compiler is neither GCC nor Clang")
	} else if rec.header && !r.isGCC {
		rec.refuseForGood("Clang ties a precompiled header to its files' times")
	}
	tools := []string{"as"}
	if rec.links {
		tools = append(tools, "ld")
		for _, flag := range rec.compile {
			if linker, ok := strings.CutPrefix(flag, "-fuse-ld="); ok {
				tools = append(tools, "ld."+linker)
			}
		}
	}
	for _, name := range slices.Concat([]string{rec.compiler}, r.programs, tools) {
		rec.add(program, location{path: name})
	}
	isCompiler := func(name string) bool { return sameFile(lookPath(name), lookPath(rec.compiler)) }
	if !slices.ContainsFunc(r.programs, isCompiler) {
		rec.add(wrapping, location{path: "what the wrapper runs"})
	} else if rec.native {
		rec.add(nativeCPU, location{path: "the native CPU"})
	}
	for _, directory := range slices.Concat(rec.toolDirs, r.toolDirs) {
		for _, name := range append(tools, "cc1", "cc1plus", "specs") {
			rec.add(binaryFile, location{path: directory + "/" + name})
		}
	}
	for _, path := range r.specs {
		rec.add(content, location{path: path})
	}
	rec.add(searchPath, location{path: strings.Join(slices.Concat(r.quoteDirs, r.angleDirs, r.droppedDirs), "\n")})
}

// expandFlags digests the command that the driver would give to its front end, in which -march=native is resolved.
func (c *command) expandFlags() string {
	if c.expanded == "" {
		messages, err := exec.Command(c.compiler, append(slices.Clone(c.compile), "-E", "-###", "-x", "c", os.DevNull)...).CombinedOutput()
		c.expanded = digest(fmt.Appendln(nil, frontEndWords(c.base.hideIn(string(messages))), err))
	}
	return c.expanded
}

// frontEndWords leaves out the working directory, and the cache sizes that differ between the cores of one CPU.
func frontEndWords(messages string) (words []string) {
	for line := range strings.Lines(messages) {
		if strings.HasPrefix(line, " ") {
			words = append(words, strings.Split(strings.TrimSpace(line), " ")...)
		}
	}
	inDirectory := false
	return slices.DeleteFunc(words, func(word string) bool {
		drop := inDirectory || strings.Contains(word, "-compilation-dir=")
		inDirectory = drop && !strings.HasSuffix(word, `"`)
		return drop || startsWithAny(strings.Trim(word, `"`), "l1-cache-", "l2-cache-")
	})
}

// addLibraries reads the list of files that the linker printed under -t, and returns the lines that are not part of it.
func (rec *recorder) addLibraries(r report, trace, scratch string) (rest string) {
	directories := slices.Concat(rec.libraryDirs, r.libraryDirs, filepath.SplitList(os.Getenv("LIBRARY_PATH")))
	var names []string
	for line := range strings.Lines(trace) {
		path := tracedFile(strings.TrimSuffix(line, "\n"))
		switch {
		case strings.Contains(line, scratch), strings.Contains(line, ": mode "), slices.Contains(rec.objects, path):
		case path == "":
			rest += line
		default:
			rec.addLibrary(path)
			rec.pinLibrary(path)
			names, directories = append(names, libraryName(path)), append(directories, filepath.Dir(path))
		}
	}
	for _, name := range slices.Concat(rec.libraries, names) {
		if path, named := strings.CutPrefix(name, "="); named {
			rec.addLibrary(path)
		} else if name != "" {
			rec.searchLibrary(name, directories)
		}
	}
	return rest
}

// searchLibrary records every file that -lNAME could mean. The linker's list is not enough: a new file earlier in the
// search would win, and old linkers list neither scripts nor unused archives.
func (rec *recorder) searchLibrary(name string, directories []string) {
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	if exact, ok := strings.CutPrefix(name, ":"); ok {
		files = []string{exact}
	}
	found := false
	for _, directory := range directories {
		for _, file := range files {
			path := strings.TrimSuffix(directory, "/") + "/" + file
			if rec.add(presence, location{path: path}) == isFile && !found {
				found = true
				rec.addLibrary(path)
			}
		}
	}
}

func (rec *recorder) addLibrary(path string) {
	if !strings.HasSuffix(path, ".a") {
		rec.add(binaryFile, location{path: path})
		return
	}
	rec.add(content, location{path: path})
	rec.refuseIncomplete(path)
}

// refuseIncomplete refuses an object or an archive whose bytes are not all that a link takes from it. Code that was
// compiled with -flto is assembled during the link, and its assembly, which may read files, is compressed.
func (rec *recorder) refuseIncomplete(path string) {
	const gccSection, llvmMagic = ".gnu.lto_", "BC\xc0\xde\x35\x14"
	data, _ := os.ReadFile(path)
	if bytes.HasPrefix(data, []byte("!<thin>")) {
		rec.refuseForGood("%s is a thin archive", path)
	} else if bytes.Contains(data, []byte(gccSection)) || bytes.Contains(data, []byte(llvmMagic)) {
		rec.refuseForGood("%s was compiled with -flto", path)
	}
}

// tracedFile finds the file in "PATH", "-lm (PATH)", "(PATH)member.o" or "PATH(member.o)".
func tracedFile(line string) string {
	before, after, _ := strings.Cut(line, "(")
	inside, _, _ := strings.Cut(after, ")")
	for _, path := range []string{line, before, inside} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// libraryName returns m for libm.a, libm.so and libm.so.6, and nothing for other files.
func libraryName(path string) string {
	name, isLibrary := strings.CutPrefix(filepath.Base(path), "lib")
	if stem, _, versioned := strings.Cut(name, ".so."); isLibrary && versioned {
		return stem
	} else if extension := filepath.Ext(name); isLibrary && oneOf(extension, ".so", ".a") {
		return strings.TrimSuffix(name, extension)
	}
	return ""
}
