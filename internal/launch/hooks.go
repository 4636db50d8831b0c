package launch

import (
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
	digest, sources := describeFiles(python.Hooks)
	filesIn := func(dir string) map[string][]byte {
		files := map[string][]byte{}
		for path, source := range sources {
			files[filepath.Join(dir, strings.Replace(path, "jitonce/hooks/", "_jitonce/", 1))] = source
		}
		return files
	}
	return asset{
		name:      fmt.Sprintf("jitonce-hooks-%016x", digest),
		forbidden: ":",
		isWhole:   func(dir string) bool { return hasFiles(filesIn(dir)) },
		fill:      func(dir string) error { return writeFiles(filesIn(dir)) },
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
