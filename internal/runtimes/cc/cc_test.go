package cc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const gccReport = `COLLECT_GCC=gcc
 /usr/lib/gcc/cc1 -E -quiet k.c
ignoring nonexistent directory "/missing"
#include "..." search starts here:
 quoted
#include <...> search starts here:
 /usr/include
End of search list.
LIBRARY_PATH=/lib/:/usr/lib/
`

func TestWhatIsUnderstood(t *testing.T) {
	for line, output := range map[string]string{
		"-c dir/k.c":                      "k.o",
		"-S -c k.cpp":                     "k.s",
		"k.c a.o -lm":                     "a.out",
		"-x c - -shared -ok.so":           "k.so",
		"k.c -Wl,-rpath -Wl,/lib -o k":    "k",
		"k.c -Xlinker -z -Xlinker now":    "a.out",
		"-E k.c":                          "",
		"-c a.c b.c":                      "",
		"-c k.c -o":                       "",
		"-c k.c -o -":                     "",
		"-c k.f90":                        "",
		"-c k.c @flags":                   "",
		"-c k.c -openmp":                  "",
		"-c k.c -fprofile-use":            "",
		"-c k.c -gsplit-dwarf":            "",
		"-c k.c -Wp,-MD,k.d":              "",
		"-c k.c -include-pch k.pch":       "",
		"k.c -Wl,--version-script=v":      "",
		"k.c -Wl,-rpath":                  "",
		"k.c -Wl,-rpath -Wl,/lib,-Map=m":  "",
		"k.c -Wl,-soname,-h -Wl,-Map=map": "",
	} {
		c, err := parse(strings.Fields("gcc " + line))
		if (err != nil) != (output == "") || err == nil && c.output != output {
			t.Errorf("%s: output %q and error %v, want output %q", line, c.output, err, output)
		}
	}
}

// FuzzParse checks that the compiler is given every word but those that name the files written.
func FuzzParse(f *testing.F) {
	f.Add("-O2 -march=native -shared k.c -o k.so -Wl,-rpath,/x -Xlinker -z -Xlinker now libm.so.6")
	f.Add("-x c - -c -MMD -MF k.d -MT k -Iinc -include all.h -ok.o")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		c, err := parse(append([]string{"gcc"}, words...))
		if err != nil {
			return
		}
		if c.output == "" || len(c.keyWords) != len(c.words) {
			t.Fatalf("%+v", c)
		}
		kept := c.words
		for i := 0; i < len(words); i++ {
			switch {
			case len(kept) > 0 && kept[0] == words[i]:
				kept = kept[1:]
			case oneOf(words[i], "-o", "-MF", "-MT"):
				i++
			case !startsWithAny(words[i], "-o", "-MF", "-MT"):
				t.Fatalf("%q is lost from %q", words[i], c.words)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add((&result{inputs: []input{{content, location{1, "n.h"}, "sum", "stamp"}}, stderr: []byte("messages"), output: []byte("ELF")}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decode(data)
		if err != nil {
			return
		}
		encoded := r.encode()
		if again, err := decode(encoded); err != nil || !reflect.DeepEqual(r, again) {
			t.Fatalf("%+v became %+v, %v", r, again, err)
		}
		if _, err := decode(encoded[:len(encoded)-1]); err == nil {
			t.Fatal("an entry that was cut short decodes")
		}
	})
}

func FuzzMessagesComeBackUnchanged(f *testing.F) {
	f.Add([]byte("k.c:1: warning\nIn file included from k.c:2, work.c:3 \x1b[Kk.c:"))
	c := &command{sources: []source{{path: "k.c"}}, output: "k.o"}
	f.Fuzz(func(t *testing.T, messages []byte) {
		if got := c.restoreNames(c.removeNames(messages, c.output)); !bytes.Equal(got, messages) && !bytes.Contains(messages, []byte{0}) {
			t.Fatalf("%q became %q", messages, got)
		}
	})
}

func TestParseReport(t *testing.T) {
	want := report{
		quoteDirs: []string{"quoted"}, angleDirs: []string{"/usr/include"}, droppedDirs: []string{"/missing"},
		libraryDirs: []string{"/lib/", "/usr/lib/"}, programs: []string{"gcc", "/usr/lib/gcc/cc1"}, isGCC: true, complete: true,
	}
	if got := parseReport(gccReport); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzReports(f *testing.F) {
	f.Add(gccReport)
	f.Add(` "/bin/clang" "-fdebug-compilation-dir=/a b" "-target-cpu" "znver3"` + "\n-lm (/lib/libm.so.6)\n")
	f.Fuzz(func(t *testing.T, text string) {
		if parseReport(text).complete && !strings.Contains(text, "End of search list.") {
			t.Fatal("a report that was cut short is complete")
		}
		if slices.ContainsFunc(frontEndWords(text), func(word string) bool { return strings.Contains(word, "-compilation-dir=") }) {
			t.Fatal("the working directory is kept")
		}
		if name := libraryName(tracedFile(text)); !strings.Contains(text, name) {
			t.Fatalf("%q is not in the text", name)
		}
	})
}

func TestConditionsAreSureOfPlainTests(t *testing.T) {
	c := newConditions()
	for _, definition := range []string{
		"__has_include(STR) __has_include__(STR)", "UNUSED(x) __has_include(x)", "USE(F) USE_ ## F", "USE_A __has_include(<a/b.h>)",
	} {
		c.define(definition)
	}
	c.readFile(location{path: "k.h"}, "#ifdef __has_include\n#if defined(__has_include) && USE(A) && __has_include (\"c.h\")\n")
	c.finish()
	if want := []headerTest{{`"c.h"`, location{path: "k.h"}}, {name: "<a/b.h>"}}; c.unsure || !slices.Equal(c.tests, want) {
		t.Errorf("unsure %v, tests %v", c.unsure, c.tests)
	}
}

// GCC 12 and Clang 15, on which the end-to-end tests run, lack #embed.
func TestConditionsLeaveEmbeddedFilesToThePreprocessor(t *testing.T) {
	for _, text := range []string{`#embed "a"`, `/**/ %: /**/ embed "a"`, `#if __has_embed("a")`, `#if CAT(__has_, embed)("a")`} {
		c := newConditions()
		c.define("CAT(a,b) a##b")
		c.readFile(location{}, text)
		if c.finish(); !c.unsure {
			t.Errorf("%s is not noticed", text)
		}
	}
}

// FuzzLiterals checks that a string is read back whole, wherever it is cut, and that no other text causes a panic.
func FuzzLiterals(f *testing.F) {
	f.Add(".incbin \"a\\b\"", 3, "R\"x(\n# \")x\" 1'0 '\"'")
	f.Fuzz(func(t *testing.T, value string, cut int, other string) {
		stringLiterals(other)
		cut = min(max(cut, 0), len(value))
		var octal strings.Builder
		for _, b := range []byte(value[cut:]) {
			fmt.Fprintf(&octal, `\%03o`, b)
		}
		if text := `case'"': R"end(` + value[:cut] + ")end\"\n# 1 \"k.h\"\n\"" + octal.String() + `"`; !strings.Contains(value, ")end") {
			if got := stringLiterals(text); got != value {
				t.Fatalf("%q gave %q", text, got)
			}
		}
	})
}

// FuzzHeaders checks that whatever a recorder records of untouched files still holds afterwards.
func FuzzHeaders(f *testing.F) {
	f.Add("#define A(x) x##B\n#include \"n.h\"\n# 1 \"n.h\" 1\n# 2 \"<stdin>\" 2\n#include_next <a/b.h>\n", "#if __has_include(<x.h>)\n")
	directory := f.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "n.h"), nil, 0o600); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text, stdin string) {
		if all := text + stdin; strings.Contains(all, `"/`) || strings.Contains(all, "</") || strings.Contains(all, "..") {
			return // files outside the directory may change
		}
		t.Chdir(directory)
		rec := newRecorder(&command{sources: []source{{stdinName, "c"}}, stdin: []byte(stdin)}, time.Now().Add(time.Minute))
		rec.traced = map[int]string{1: "no compiler is run"}
		rec.addHeaders(1, trace{report: report{angleDirs: []string{directory}}, text: text}, nil)
		if differences := rec.differences(rec.inputs); differences != "" {
			t.Fatal(differences)
		}
	})
}

func FuzzABaseComesBackUnchanged(f *testing.F) {
	f.Add("dir/tmp/a/k.o: /tmp/a/k.c /var/tmp/a/n.h /tmp/ab\n/tmp/a")
	b := base{path: "/tmp/a"}
	f.Fuzz(func(t *testing.T, text string) {
		for _, hidden := range []string{b.hide(text), b.hideIn(text)} {
			if got := b.restore(hidden); got != text && !strings.Contains(text, "\x00") {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

func TestOnlyTheBaseMovesInADependencyFile(t *testing.T) {
	hidden := base{path: "/tmp/a"}.hideIn("k.o: /tmp/a/k.c /var/tmp/a/n.h /tmp/ab/n.h")
	if got := (base{path: "/b"}).restore(hidden); got != "k.o: /b/k.c /var/tmp/a/n.h /tmp/ab/n.h" {
		t.Error(got)
	}
}

func TestCompilerNames(t *testing.T) {
	for name, want := range map[string]bool{
		"gcc": true, "c++": true, "clang++-15": true, "x86_64-conda-linux-gnu-cc": true, "gcc-4.9": true,
		"jitonce": false, "jitonce-0.1.0": false, "nvcc": false, "gcc-ar": false, "": false,
	} {
		if IsCompilerName(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}
