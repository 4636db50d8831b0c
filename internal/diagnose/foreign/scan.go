// Package foreign finds damage in the caches that the runtimes keep themselves.
//
// It reads files as bytes: nothing is unpickled, loaded or run. It follows no symbolic link below
// the directory that it is given, and judges only files whose names and places are a cache's.
package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// maxFile is far above any kernel's size.
const maxFile = 1 << 30

// Kind is a kind of damage.
type Kind string

// The kinds, by the names that `doctor --json` prints.
const (
	MissingSymbol Kind = "missing-symbol"
	Truncated     Kind = "truncated"
	Dangling      Kind = "dangling-index"
	StaleLock     Kind = "stale-lock"
)

// Problem is one bad entry.
type Problem struct {
	Runtime string `json:"runtime"`
	Kind    Kind   `json:"kind"`
	Path    string `json:"path"`
	Detail  string `json:"detail"` // continues a sentence that starts with the path
	Fixed   bool   `json:"fixed"`
	fix     func() error
}

// Fix removes the entry, so that its runtime compiles it again.
func (p *Problem) Fix() error {
	err := p.fix()
	p.Fixed = err == nil
	return err
}

// Result is what a scan found.
type Result struct {
	Checked  int // cache files
	Problems []Problem
	Errors   []error // for what could not be read
}

// Scan checks every cache under the directories.
func Scan(dirs ...string) Result {
	s := scan{unread: map[string]bool{}, visited: map[string]bool{}}
	for _, dir := range dirs {
		// A cache is recognised by the names of its directories, which "." or a link would hide.
		resolved, err := filepath.Abs(dir)
		if err == nil {
			resolved, err = filepath.EvalSymlinks(resolved)
		}
		if err != nil {
			s.skip(dir, err)
			continue
		}
		s.walk(resolved)
	}
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	return s.Result
}

type scan struct {
	Result
	unread, visited map[string]bool
}

func (s *scan) walk(dir string) {
	if s.visited[dir] {
		return
	}
	s.visited[dir] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.skip(dir, err)
	}
	var files []string
	for _, entry := range entries {
		if entry.IsDir() {
			s.walk(filepath.Join(dir, entry.Name()))
		} else if entry.Type().IsRegular() {
			files = append(files, entry.Name())
		}
	}
	s.checkNumba(dir, files)
	for _, name := range files {
		s.checkNative(filepath.Join(dir, name))
		s.checkLock(dir, name, files)
	}
}

// check reports a file that `verify` finds incomplete, to be fixed by removing it.
func (s *scan) check(runtime, path string, verify func([]byte) error) {
	data, err := readRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil {
		s.skip(path, err)
		return
	}
	s.Checked++
	if err := verify(data); err != nil {
		s.add(Problem{Runtime: runtime, Kind: Truncated, Path: path, Detail: err.Error()}, func() error { return remove(path) })
	}
}

func (s *scan) add(problem Problem, fix func() error) {
	problem.fix = fix
	s.Problems = append(s.Problems, problem)
}

func (s *scan) skip(path string, err error) {
	s.unread[path] = true
	s.Errors = append(s.Errors, err)
}

func readRegular(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 GiB", path)
	}
	return io.ReadAll(file)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
