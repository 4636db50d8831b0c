package foreign

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// staleAfter is longer than a compile, and than any skew between a cluster's clocks.
const staleAfter = time.Hour

// checkLock reports a lock whose mere existence makes every later run wait. These files do not name their holders,
// so it goes by age. Files that are only ever locked with flock are harmless, and are left alone.
func (s *scan) checkLock(dir, name string, siblings []string) {
	runtime := lockOwner(dir, name, siblings)
	if runtime == "" {
		return
	}
	s.Checked++
	path := filepath.Join(dir, name)
	age := min(ageOf(path), ageOf(filepath.Join(dir, ".ninja_log"))) // a long build keeps writing its log
	if age > staleAfter && age != never {
		detail := fmt.Sprintf("is a stale lock, taken %.0f hours ago", age.Hours())
		s.add(Problem{Runtime: runtime, Kind: StaleLock, Path: path, Detail: detail}, func() error { return remove(path) })
	}
}

func lockOwner(dir, name string, siblings []string) string {
	cache, parent := filepath.Base(dir), filepath.Base(filepath.Dir(dir))
	switch {
	case name == "lock" && strings.HasPrefix(cache, "pyopencl-compiler-cache"):
		return "pyopencl"
	case name == "lock" && (strings.HasPrefix(cache, "codepy-compiler-cache") || strings.HasPrefix(cache, "devito-codepy") ||
		strings.HasPrefix(parent, "devito-codepy")):
		return "codepy"
	case name == "lock" && (slices.Contains(siblings, "build.ninja") || strings.Contains(dir, "/torch_extensions/")):
		return "torch"
	case strings.HasSuffix(name, ".lock") && strings.HasPrefix(cache, "pdict-"):
		return "pytools"
	case strings.HasPrefix(name, "libffcx_") && strings.HasSuffix(name, ".c") && cache == "fenics" &&
		!slices.Contains(siblings, name+".cached"):
		return "ffcx" // the source file is the lock until its marker appears
	}
	return ""
}

const never = time.Duration(1<<63 - 1)

func ageOf(path string) time.Duration {
	info, err := os.Lstat(path)
	if err != nil {
		return never
	}
	return time.Since(info.ModTime())
}
