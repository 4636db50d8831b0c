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

// A program is a process that `jitonce run` started or that has connected, with the settings that it sent.
type program struct {
	cache.Program
	hello    client.Hello
	process  proc.ID
	runDir   string
	onlyFile string
}

func newProgram(hello client.Hello) *program {
	p := &program{hello: hello, runDir: hello.RunDir, onlyFile: hello.Only, Program: cache.Program{
		PID: hello.PID, Settings: config.Parse(hello.Settings), Labels: hello.Labels, Only: readOnlyList(hello.Only),
	}}
	stat, _ := proc.Find(hello.PID)
	p.process = stat.ID
	var known bool
	if p.Started, known = rundir.Started(hello.RunDir); !known {
		p.Started = time.Now()
	}
	return p
}

func readOnlyList(path string) map[entry.Digest]bool {
	if path == "" {
		return nil
	}
	only := map[entry.Digest]bool{}
	text, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(string(text)) {
		if digest, err := entry.ParseDigest(word); err == nil {
			only[digest] = true
		}
	}
	return only
}

// track watches a program and keeps its private directory, unless it does so already.
func (a *Agent) track(p *program) {
	a.mutex.Lock()
	known := a.programs[p.PID]
	if known != nil && known.runDir == p.runDir && known.process.Runs() {
		a.mutex.Unlock()
		return
	}
	a.programs[p.PID] = p
	a.runs[filepath.Dir(p.runDir)] = p.runDir
	a.mutex.Unlock()

	held, err := rundir.Hold(p.runDir)
	a.keepAlive(func() {
		if err == nil {
			defer held.Close()
		}
		a.watch(p)
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.programs[p.PID] == p {
			delete(a.programs, p.PID)
		}
	})
}
