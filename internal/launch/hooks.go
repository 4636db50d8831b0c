package launch

import (
	"fmt"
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
	installed := func(dir, path string) string {
		return filepath.Join(dir, strings.Replace(path, "jitonce/hooks/", "_jitonce/", 1))
	}
	return asset{
		name:      fmt.Sprintf("jitonce-hooks-%016x", digest),
		forbidden: ":",
		isWhole: func(dir string) bool {
			for path, source := range sources {
				if info, err := os.Stat(installed(dir, path)); err != nil || info.Size() != int64(len(source)) {
					return false
				}
			}
			return true
		},
		fill: func(dir string) error {
			for path, source := range sources {
				target := installed(dir, path)
				if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
					return err
				}
				if err := os.WriteFile(target, source, 0o644); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
