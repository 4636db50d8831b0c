package agent

import (
	"strconv"

	"github.com/jitonce/jitonce/internal/diagnose/hang"
	"github.com/jitonce/jitonce/internal/protocol"
)

var hangs hang.Watcher

func init() { verbs["worker-died"] = (*session).workerDied }

// watch returns when the program has ended. The agent stays until then.
func (a *Agent) watch(p *program) {
	watchForHangs(p)
	p.process.Wait()
}

// watchForHangs may be called again for the same program.
func watchForHangs(p *program) {
	if p.process.Runs() {
		hangs.Watch(hang.Program{
			ID: p.process, Run: p.runDir, HangAfter: p.Settings.HangAfter,
			Kill: p.Settings.OnHang == "kill", Ignore: p.Settings.OnHang == "ignore",
		})
	}
}

func (s *session) workerDied(frame protocol.Frame) (protocol.Frame, error) {
	var death hang.Death
	death.PID, _ = strconv.Atoi(frame.Fields["pid"])
	death.ExitCode, _ = strconv.Atoi(frame.Fields["exitcode"])
	watchForHangs(s.program)
	hangs.WorkerDied(s.program.process, death)
	return done, nil
}
