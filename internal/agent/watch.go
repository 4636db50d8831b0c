package agent

import (
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/diagnose"
	"github.com/jitonce/jitonce/internal/diagnose/proc"
	"github.com/jitonce/jitonce/internal/wire"
)

var hangs diagnose.Watcher

func init() { verbs["worker-died"] = (*session).workerDied }

// watch returns when the program has ended. The agent stays until then.
func (a *Agent) watch(p *program) {
	watchForHangs(p)
	for p.process.Runs() {
		time.Sleep(time.Second)
	}
}

// watchForHangs may be called again for the same program.
func watchForHangs(p *program) proc.ID {
	stat, err := proc.Find(p.PID)
	if err == nil && p.process.Runs() {
		hangs.Watch(diagnose.Program{
			ID: stat.ID, Run: p.runDir, HangAfter: p.Settings.HangAfter,
			Kill: p.Settings.OnHang == "kill", Ignore: p.Settings.OnHang == "ignore",
		})
	}
	return stat.ID
}

func (s *session) workerDied(frame wire.Frame) (wire.Frame, error) {
	var death diagnose.Death
	death.PID, _ = strconv.Atoi(frame.Fields["pid"])
	death.ExitCode, _ = strconv.Atoi(frame.Fields["exitcode"])
	hangs.WorkerDied(watchForHangs(s.program), death)
	return done, nil
}
