package cc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
)

// Some programs take a compiler's name to be one word. For them, a link to jitonce that is named like a compiler acts
// as `jitonce cc` in front of the compiler of that name.

// enteredVariable lists the compilers that links have led to. One of them may be another wrapper, such as ccache's own
// link, that looks for the real compiler on PATH and finds our link again. Without the list, the two would never end.
const enteredVariable = config.InternalPrefix + "COMPILERS"

// IsCompilerName accepts gcc, g++, cc, c++, clang, clang++ and MPI's wrappers, also as in x86_64-linux-gnu-gcc-12.
func IsCompilerName(name string) bool {
	name = strings.TrimRight(name, "0123456789.-")
	return oneOf(name[strings.LastIndexByte(name, '-')+1:], "gcc", "g++", "cc", "c++", "clang", "clang++", "mpicc", "mpicxx", "mpic++")
}

// BehindLink returns the compiler that a link to jitonce stands for, and notes it in this process's environment.
// It is empty if there is none.
func BehindLink(link string) string {
	entered := filepath.SplitList(os.Getenv(enteredVariable))
	path := searchPastLinks(filepath.Base(link), entered)
	if path != "" {
		_ = os.Setenv(enteredVariable, strings.Join(append(entered, path), ":"))
	}
	return path
}

// IsLink reports whether a compiler's name or path leads to jitonce: this one, or another installation's.
func IsLink(compiler string) bool {
	if !IsCompilerName(filepath.Base(compiler)) {
		return false
	}
	path, _ := exec.LookPath(compiler)
	target, err := filepath.EvalSymlinks(path)
	return err == nil && (filepath.Base(target) == "jitonce" || sameFile(target, "/proc/self/exe"))
}

func searchPastLinks(name string, skipped []string) string {
	for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
		path, _ := filepath.Abs(filepath.Join(directory, name))
		if _, err := exec.LookPath(path); err == nil && !IsLink(path) && !slices.Contains(skipped, path) {
			return path
		}
	}
	return ""
}

// lookPath finds the program that a name means in the end. It is empty for one that is not found.
func lookPath(name string) string {
	path, _ := exec.LookPath(name)
	if IsLink(path) {
		return searchPastLinks(filepath.Base(name), nil)
	}
	return path
}
