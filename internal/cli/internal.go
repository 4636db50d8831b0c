package cli

import (
	"os"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/warm"
)

// runInternal runs the commands by which jitonce's own parts start each other. Users never type them.
func runInternal(arguments []string) (status int, handled bool) {
	if len(arguments) != 2 {
		return 0, false
	}
	var err error
	switch arguments[0] {
	case "attach":
		client.Attach(os.Stdin, arguments[1])
	case "agent":
		socket := os.NewFile(client.ListenerDescriptor, "the agent's socket")
		extensions := append(runtimes.Extensions(), agent.Extension{Verbs: runtimes.SlotVerbs}, warm.Ahead())
		err = agent.Serve(socket, arguments[1], cache.DefaultTiming(), extensions)
	default:
		return 0, false
	}
	if err != nil {
		return statusFailure, true
	}
	return 0, true
}
