package agent

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/protocol"
)

// `jitonce attach` costs a process start, and mostly repeats what `jitonce run` has announced.
// An adapter in the same circumstances may join by a link in the run's directory instead.
const joinLink = "agent"

var ownView = sync.OnceValues(func() (string, error) { return proc.ViewOf(os.Getpid()) })

func (a *Agent) invite(p *program) { _ = os.Symlink(a.socket, filepath.Join(p.runDir, joinLink)) }

// join returns the hello that `jitonce attach` would send for process pid, if a run has announced the like.
func (a *Agent) join(request protocol.Frame, pid int) (client.Hello, bool) {
	text, err := io.ReadAll(io.LimitReader(request.Body, protocol.MaxHead))
	if err != nil || request.Size > protocol.MaxHead || request.Fields["protocol"] != protocol.Version {
		return client.Hello{}, false
	}
	hello, known := a.announcementOf(client.DigestVariables(strings.Split(string(text), "\x00")))
	if !known || !sharesOurView(pid) {
		return client.Hello{}, false
	}
	hello.Role, hello.PID = client.Join, pid
	return hello, true
}

// announcementOf finds a run by its variables, among which is its own directory.
func (a *Agent) announcementOf(variables string) (client.Hello, bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, p := range a.programs {
		if p.hello.Variables == variables {
			return p.hello, true
		}
	}
	return client.Hello{}, false
}

func sharesOurView(pid int) bool {
	ours, ourErr := ownView()
	theirs, err := proc.ViewOf(pid)
	return ourErr == nil && err == nil && theirs == ours
}
