package assets

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/python"
)

// Hooks is the directory for PYTHONPATH. Its package is called _jitonce, so that it hides no installed jitonce.
func Hooks() Asset {
	sizes := map[string]int64{}
	hash := xxhash.New()
	buffer := make([]byte, 16<<10)
	_ = fs.WalkDir(python.Hooks, ".", func(path string, item fs.DirEntry, _ error) error {
		if !item.IsDir() {
			file, _ := python.Hooks.Open(path) // embedded files cannot fail
			sizes[path], _ = io.CopyBuffer(hash, file, buffer)
			fmt.Fprintln(hash, path)
		}
		return nil
	})
	installed := func(dir, path string) string {
		return dir + "/" + strings.Replace(path, "jitonce/hooks/", "_jitonce/", 1)
	}
	return Asset{
		Name:      fmt.Sprintf("jitonce-hooks-%016x", hash.Sum64()),
		Forbidden: ":",
		Whole: func(dir string) bool {
			for path, size := range sizes {
				if info, err := os.Stat(installed(dir, path)); err != nil || info.Size() != size {
					return false
				}
			}
			return true
		},
		Fill: func(dir string) error {
			for path := range sizes {
				target := installed(dir, path)
				source, _ := python.Hooks.ReadFile(path)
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
