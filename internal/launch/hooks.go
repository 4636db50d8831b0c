package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jitonce/jitonce/python"
)

// WriteHooks writes the Python hooks' directory under parent, for a package to ship.
func WriteHooks(parent string) error {
	hooks := hooksAsset()
	return hooks.fill(filepath.Join(parent, hooks.name))
}

// hooksAsset is the directory that goes on PYTHONPATH. In it the package jitonce.hooks is called _jitonce,
// so that it hides no installed jitonce.
func hooksAsset() asset {
	digest, sizes := describeFiles(python.Hooks)
	place := func(dir, source string) string {
		return filepath.Join(dir, strings.Replace(source, "jitonce/hooks/", "_jitonce/", 1))
	}
	return asset{
		name:      fmt.Sprintf("jitonce-hooks-%016x", digest),
		forbidden: ":",
		// It compares sizes only. That finds what a purge or a full disk leaves, and reads nothing.
		isWhole: func(dir string) bool {
			for source, size := range sizes {
				if info, err := os.Stat(place(dir, source)); err != nil || info.Size() != size {
					return false
				}
			}
			return true
		},
		fill: func(dir string) error {
			for source := range sizes {
				path := place(dir, source)
				content, _ := python.Hooks.ReadFile(source)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// makeBytecodeFolders makes the __pycache__ of each folder that has Python files. Python would make it under the umask
// of the first program, which may let no later one read it. Each would then compile the hooks again.
func makeBytecodeFolders(dir string) {
	made := map[string]bool{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if folder := filepath.Dir(path); strings.HasSuffix(path, ".py") && !made[folder] {
			made[folder] = os.Mkdir(filepath.Join(folder, "__pycache__"), 0o755) == nil
		}
		return nil
	})
}
