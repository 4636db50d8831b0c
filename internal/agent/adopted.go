package agent

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/node/proc"
)

// leaveIfAwaited is the last resort of an agent that one of its own programs has adopted.
//
// That happens when `jitonce attach` has to start the agent below a program that is PID 1, since Linux gives a child
// no way to leave a process behind that PID 1 cannot see. If the program then waits for all its children, each would
// wait for the other. So the agent exits, and the program's next request starts another.
func (a *agent) leaveIfAwaited(parent proc.ID) {
	// One look can fall between two of the program's own children, so it takes several in a row.
	for looks := 0; looks < 3; looks++ {
		if time.Sleep(250 * time.Millisecond); !parent.Runs() {
			return
		}
		if !parent.WaitsForChild() || slices.ContainsFunc(parent.Children(), isProgramsOwn) {
			looks = -1
		}
	}
	client.RemoveSocket(a.socket, a.socketFile)
	a.shutDown()
	os.Exit(0)
}

// isProgramsOwn is false for an agent, and for an agent's keeper, which has no exit signal.
func isProgramsOwn(child proc.Stat) bool {
	arguments := child.Arguments()
	return child.ExitSignal == unix.SIGCHLD && (len(arguments) != 3 || arguments[1] != "agent")
}
