package agent

import (
	"context"
	"strconv"

	"github.com/jitonce/jitonce/internal/diagnose/hang"
	"github.com/jitonce/jitonce/internal/protocol"
)

// watchForHangs starts the watch, unless the program is watched already.
func (a *agent) watchForHangs(p *Program) {
	if p.Process.Runs() {
		a.hangs.Watch(hang.Program{
			ID: p.Process, Run: p.RunDir, HangAfter: p.Settings.HangAfter,
			Kill: p.Settings.OnHang == "kill", Ignore: p.Settings.OnHang == "ignore",
		})
	}
}

// workerDied hears that a worker of a process pool has died, which may explain a later hang of the pool.
func (c *Conn) workerDied(_ context.Context, frame protocol.Frame) (protocol.Frame, error) {
	var death hang.Death
	death.PID, _ = strconv.Atoi(frame.Fields["pid"])
	death.ExitCode, _ = strconv.Atoi(frame.Fields["exitcode"])
	c.agent.watchForHangs(c.Program)
	c.agent.hangs.WorkerDied(c.Program.Process, death)
	return OK(nil), nil
}
