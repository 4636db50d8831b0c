package cli

import (
	"os"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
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
		err = agent.Serve(os.NewFile(client.ListenerDescriptor, "the agent's socket"), arguments[1], cache.DefaultTiming())
	default:
		return 0, false
	}
	if err != nil {
		return statusFailure, true
	}
	return 0, true
}
