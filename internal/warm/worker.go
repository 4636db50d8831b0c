package warm

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/ui"
)

// The first item of the path is the working directory, whose files must not stand in for the standard library's.
const bootstrap = `import os, sys
sys.path[:] = [os.environ["` + launch.HooksVariable + `"], *filter(None, sys.path)]
import _jitonce
_jitonce.start()
_jitonce.load("worker").serve()`

// A step is one line of JSON to a worker, which answers with one reply. hooks/worker.py has the other end.
type step struct {
	Setup    *setup  `json:"setup,omitempty"`
	Import   string  `json:"import,omitempty"`
	Declared bool    `json:"declared,omitempty"` // list the signatures that the imports have put off
	Runtime  string  `json:"runtime,omitempty"`
	Body     string  `json:"body,omitempty"`
	Hold     float64 `json:"hold,omitempty"` // the seconds for which others wait for any compile of this step
}

type setup struct {
	Origin   *recipe.Origin `json:"origin"`
	Unset    []string       `json:"unset"`
	Defers   bool           `json:"deferring"` // imports put off the signatures that they declare
	Premises []string       `json:"settled"`
	GivesWay bool           `json:"gives_way"`
}

type reply struct {
	Outcome Outcome         `json:"outcome"`
	Reason  string          `json:"reason"`
	Stored  map[string]int  `json:"stored"` // how many entries the step has added, by runtime
	Recipes []recipe.Recipe `json:"recipes"`
}

// An Outcome says why a recipe was skipped. It is empty for one that was not.
type Outcome string

// The outcomes.
const (
	Failed   Outcome = "failed"   // the compile or an import raised, or the worker died
	Hung     Outcome = "hung"     // it took too long
	Outdated Outcome = "outdated" // today's code has no such function or signature
)

// A worker is one process, in a group of its own with whatever its imports start.
type worker struct {
	steps    *os.File
	replies  *os.File
	decoder  *json.Decoder
	kill     context.CancelFunc
	ended    chan struct{}
	ending   string // once it has ended: its status and last words
	imported map[string]bool
	dead     bool
}

func (p Pool) startWorker(ctx context.Context, origin *recipe.Origin) (*worker, error) {
	theirSteps, steps, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirSteps.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, steps.Close())
	}
	defer theirReplies.Close()

	w := &worker{steps: steps, replies: replies, decoder: json.NewDecoder(replies), ended: make(chan struct{}), imported: map[string]bool{}}
	ctx, w.kill = context.WithCancel(ctx)
	command := exec.CommandContext(ctx, origin.Python, "-c", bootstrap)
	command.Dir, command.Env = origin.Directory, p.Environment
	command.ExtraFiles = []*os.File{theirSteps, theirReplies}
	// Where Linux shares the CPU among sessions, a worker can only give way if it has one of its own.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: p.BesideJob, Setpgid: !p.BesideJob, Pdeathsig: syscall.SIGKILL}
	// Once is enough, and is before the worker is reaped. Until then no other process can get its id.
	command.Cancel = sync.OnceValue(func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) })
	command.WaitDelay = time.Second
	stderr, stderrInput := io.Pipe()
	command.Stderr = stderrInput
	if err := command.Start(); err != nil {
		w.kill()
		return nil, errors.Join(err, steps.Close(), replies.Close())
	}
	go func() {
		// A worker that ends by itself may leave children.
		if unix.Waitid(unix.P_PID, command.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == nil {
			_ = command.Cancel()
		}
		_ = command.Wait()
		stderrInput.Close()
	}()
	go func() {
		lastLine := relay(stderr, p.Say)
		w.ending = strings.TrimSuffix(fmt.Sprintf("%s: %s", command.ProcessState, ui.Shorten(lastLine, 200)), ": ")
		close(w.ended)
		replies.Close() // a child of the worker may still have the other end
	}()
	return w, nil
}

// relay passes on jitonce's own messages, and drops what the modules print. It returns the last line.
func relay(stderr io.Reader, say func(string)) (last string) {
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if text, ours := strings.CutPrefix(lines.Text(), "jitonce: "); ours {
			say(text)
		} else if strings.TrimSpace(text) != "" {
			last = text
		}
	}
	_, _ = io.Copy(io.Discard, stderr) // after a line that is too long
	return last
}

// ask ends the worker unless it replies within the limit.
func (w *worker) ask(s step, limit time.Duration) (r reply) {
	timer := time.AfterFunc(limit, w.kill)
	err := json.NewEncoder(w.steps).Encode(s)
	if err == nil {
		err = w.decoder.Decode(&r)
	}
	inTime := timer.Stop()
	if err == nil && inTime {
		return r
	}
	if w.stop(); !inTime {
		return reply{Outcome: Hung, Reason: "it took longer than " + ui.Seconds(limit.Seconds())}
	}
	return reply{Outcome: Failed, Reason: "the worker ended with " + w.ending}
}

// stop kills the worker, which has nothing to save: the agent confirms each entry before the step is answered.
func (w *worker) stop() {
	if w != nil && !w.dead {
		w.dead = true
		w.kill()
		<-w.ended
		w.steps.Close()
	}
}

// launcherVariables names those by which a module would take a worker for one of the job's ranks.
func launcherVariables(environment []string) (names []string) {
	names = []string{}
	for _, pair := range environment {
		if name, _, _ := strings.Cut(pair, "="); host.IsLaunchers(name) {
			names = append(names, name)
		}
	}
	return names
}
