package agent

import "time"

// watch returns when the program has ended. The agent stays until then.
func (a *Agent) watch(p *program) {
	for p.process.Runs() {
		time.Sleep(time.Second)
	}
}
