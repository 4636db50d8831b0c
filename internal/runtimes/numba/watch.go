package numba

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/jitonce/jitonce/internal/agent"
)

const warning = "jitonce: Numba is using its own cache where the hooks did not reach it, as under `python -I` or a " +
	"replaced PYTHONPATH. Those kernels are not shared, and processes that write one cache together can damage it. " +
	"Install jitonce's wheel in that Python, or put `jitonce run` right before it without -I\n"

// inotify's instances and watches are limited for each user, and the program may need its share.
// So an agent has one instance, and this many watches at most.
const maxWatches = 1024

// A Watcher tells a job, once on each node, if Numba writes an index in a run's NUMBA_CACHE_DIR.
// A Numba that has the hooks makes directories there, but no files. The zero value is ready for use.
type Watcher struct {
	start  sync.Once
	events *fsnotify.Watcher // nil if inotify is not to be had
	roots  sync.Map          // for each *agent.Program, its run's NUMBA_CACHE_DIR
	warned map[string]bool   // by job
	mutex  sync.Mutex        // guards warned
}

// Watch follows a program's run until the context ends.
func (w *Watcher) Watch(ctx context.Context, p *agent.Program) {
	root := filepath.Join(p.RunDir, "numba")
	if p.Settings.LeavesAlone("numba") || os.MkdirAll(root, 0o700) != nil {
		return
	}
	w.start.Do(func() {
		w.warned = map[string]bool{}
		if w.events, _ = fsnotify.NewWatcher(); w.events != nil {
			go w.follow()
		}
	})
	if w.events != nil {
		w.roots.Store(p, root)
		context.AfterFunc(ctx, func() { w.roots.Delete(p) })
		w.inspect(root)
	}
}

func (w *Watcher) follow() {
	for {
		select {
		case event := <-w.events.Events:
			if event.Has(fsnotify.Create) {
				w.inspect(event.Name)
			}
		case <-w.events.Errors: // Events were lost, which at worst costs the warning.
		}
	}
}

// inspect looks at a new file, or at a new directory and at what was put in it before it could be watched.
func (w *Watcher) inspect(created string) {
	_ = filepath.WalkDir(created, func(path string, item fs.DirEntry, err error) error {
		if err == nil && item.IsDir() && len(w.events.WatchList()) < maxWatches {
			_ = w.events.Add(path)
		} else if strings.HasSuffix(path, ".nbi") {
			w.warn(path)
		}
		return nil
	})
}

func (w *Watcher) warn(index string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for key, root := range w.roots.Range {
		if p := key.(*agent.Program); !w.warned[p.Labels.Job] && strings.HasPrefix(index, root.(string)+"/") {
			w.warned[p.Labels.Job] = p.Process.Tell(warning) == nil
		}
	}
}
