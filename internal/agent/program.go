package agent

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	run             *rundir.Run // nil if the program is not tracked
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
			CPU: func() (time.Duration, bool) {
				now, err := stat.Stat()
				return now.CPU, err == nil
			},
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
		p.run = known.run
		a.mutex.Unlock()
		return
	}
	p.run = rundir.Use(p.RunDir, p.PID)
	a.programs[p.PID] = p
	a.runs[filepath.Dir(p.RunDir)] = p.RunDir
	a.mutex.Unlock()

	if p.PID == os.Getppid() {
		go a.leaveIfAwaited(p.Process)
	}
	a.keepAlive(func() {
		a.upkeep.programs.notify()
		defer a.upkeep.programs.notify() // The run's directory is then swept, even if the agent stays.
		defer p.run.Close()
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		a.backup.Add(rundir.ScratchOf(p.RunDir))
		for _, extension := range a.extensions {
			if extension.Watch != nil {
				extension.Watch(ctx, p)
			}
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

// repairScratch never returns. It undoes a cleaner's work for the processes that make no request meanwhile.
func (a *agent) repairScratch() {
	for range time.Tick(repairInterval) {
		a.mutex.Lock()
		programs := slices.Collect(maps.Values(a.programs))
		a.mutex.Unlock()
		for _, p := range programs {
			p.run.Repair()
		}
		if len(programs) > 0 {
			a.backup.Restore()
		}
	}
}
