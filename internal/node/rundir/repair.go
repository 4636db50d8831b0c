package rundir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

// A cleaner, such as tmpwatch or another job's epilog, can empty the scratch directory under a running program.
// Cached kernels can be fetched again. This file puts back the rest: the directories that runtimes expect to
// exist, and the hooks and libraries that new processes load.

// A Run is a run's directory, held for one process so that no sweep removes it. Any goroutine may use it.
type Run struct {
	path string
	pid  int

	mutex     sync.Mutex
	hold      *mappedHold // nil if the directory could not be made, and after Close
	handedOut []string
}

// Use makes a run's directory, and holds it until Close.
func Use(runDir string, pid int) *Run {
	hold, _ := newMappedHold(runDir)
	return &Run{path: runDir, pid: pid, hold: hold}
}

// Close lets a sweep remove the directory.
func (r *Run) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.hold != nil {
		r.hold.release()
		r.hold = nil
	}
}

// Keep notes a directory that the process was given, for Repair to make again.
func (r *Run) Keep(path string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.handedOut = append(r.handedOut, path)
}

// Repair does nothing unless the run's directory has been removed. It then makes that again, with the
// directories that were given to Keep and those that the process's environment names in scratch.
func (r *Run) Repair() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	scratch := ScratchOf(r.path)
	// Once our scratch directory has gone, another user can take its name.
	if r.hold == nil || !r.hold.isLost() || !host.ReclaimScratch(scratch) {
		return
	}
	if hold, err := newMappedHold(r.path); err == nil {
		r.hold.release()
		r.hold = hold
	}
	for _, path := range r.handedOut {
		_ = os.MkdirAll(path, 0o700)
	}
	for _, pair := range proc.Environ(r.pid) {
		_, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(value, r.path+"/") || strings.HasPrefix(value, scratch+"/lasting/") {
			_ = os.MkdirAll(value, 0o700)
		}
	}
}

// isRemoved compares names, because a removed directory keeps its link count on an overlay filesystem.
func isRemoved(dir *os.File) bool {
	open, _ := dir.Stat()
	named, err := os.Stat(dir.Name())
	return err != nil || !os.SameFile(open, named)
}

// A Backup holds in memory the hooks and libraries that were installed in scratch, for want of a writable home.
// The zero value is empty, and any goroutine may use it.
type Backup struct {
	mutex sync.Mutex
	files map[string]map[string][]byte // by asset's directory, then by path
}

// Add reads those in a scratch directory that it does not hold yet.
func (b *Backup) Add(scratch string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	names, _ := fs.Glob(os.DirFS(scratch), "jitonce-*")
	for _, name := range names {
		asset := filepath.Join(scratch, name)
		if info, err := os.Stat(asset); b.files[asset] != nil || err != nil || isStale(info) { // reading it would count as a use
			continue
		}
		if b.files == nil {
			b.files = map[string]map[string][]byte{}
		}
		b.files[asset] = map[string][]byte{}
		_ = filepath.WalkDir(asset, func(path string, _ fs.DirEntry, _ error) error {
			if content, err := os.ReadFile(path); err == nil {
				b.files[asset][path] = content
			}
			return nil
		})
	}
}

// Restore writes back each file that is missing. A process may load it at any moment, so it appears whole.
func (b *Backup) Restore() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for asset, files := range b.files {
		for path, content := range files {
			if _, err := os.Lstat(path); !os.IsNotExist(err) || !host.ReclaimScratch(filepath.Dir(asset)) {
				continue
			}
			temporary := path + "." + strconv.Itoa(os.Getpid())
			if os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.WriteFile(temporary, content, 0o700) == nil {
				_ = os.Rename(temporary, path)
			}
		}
	}
}
