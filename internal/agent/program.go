package agent

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// A Program is a process that `jitonce run` started or that has connected, with the settings that it sent.
type Program struct {
	cache.Program
	Process proc.ID
	RunDir  string

	allowedKeysFile string
}

func newProgram(hello client.Hello) *Program {
	stat, _ := proc.Find(hello.PID)
	started, known := rundir.Started(hello.RunDir)
	if !known {
		started = time.Now()
	}
	return &Program{
		Process: stat.ID, RunDir: hello.RunDir, allowedKeysFile: hello.Only,
		Program: cache.Program{
			PID: hello.PID, Settings: config.Parse(hello.Settings), Labels: hello.Labels,
			Started: started, Only: readAllowedKeys(hello.Only),
		},
	}
}

// readAllowedKeys reads the file that client.OnlyVariable names. Without one it returns nil, which allows all keys.
func readAllowedKeys(path string) map[entry.Digest]bool {
	if path == "" {
		return nil
	}
	allowed := map[entry.Digest]bool{}
	text, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(string(text)) {
		if digest, err := entry.ParseDigest(word); err == nil {
			allowed[digest] = true
		}
	}
	return allowed
}

// track keeps the agent and the run's directory until the program ends, and watches it for hangs.
// A program may connect many times, but is tracked once.
func (a *agent) track(p *Program) {
	a.mutex.Lock()
	known := a.programs[p.PID]
	if known != nil && known.RunDir == p.RunDir && known.Process.Runs() {
		a.mutex.Unlock()
		return
	}
	a.programs[p.PID] = p
	a.runs[filepath.Dir(p.RunDir)] = p.RunDir
	a.mutex.Unlock()

	held, err := rundir.Hold(p.RunDir)
	a.keepAlive(func() {
		if err == nil {
			defer held.Close()
		}
		a.watchForHangs(p)
		p.Process.Wait()
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.programs[p.PID] == p {
			delete(a.programs, p.PID)
		}
	})
}
