package agent

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/node/proc"
)

// An agent inherits its program's `ulimit -n`, which is often 1,024. It spends that as follows:
//
//   - three quarters on connections, at one descriptor each;
//   - an eighth on watching processes, beyond which it polls them (proc.OpenPidfd);
//   - the rest on greetings, and on the files of requests under way.
type capacity struct {
	connections atomic.Int64
	greetings   chan struct{} // has an item for each connection whose hello is being read
}

const (
	// A greeting takes up to three descriptors, so a low limit allows fewer. Further ranks wait in the socket's backlog.
	maxGreetings = 16
	// A client that is stopped before its hello gives up its place after this long.
	greetingTime = time.Second
)

func newCapacity() *capacity {
	return &capacity{greetings: make(chan struct{}, min(max(proc.DescriptorLimit()/64, 1), maxGreetings))}
}

// beginGreeting waits for a place. The result may be called more than once.
func (c *capacity) beginGreeting() (end func()) {
	c.greetings <- struct{}{}
	leave := sync.OnceFunc(func() { <-c.greetings })
	timer := time.AfterFunc(greetingTime, leave)
	return func() {
		timer.Stop()
		leave()
	}
}

// take counts a connection until give is called. If there are too many, it says so in words for the user:
// an agent that ran out of descriptors would fail the programs that it already serves.
func (c *capacity) take() (refusal string) {
	limit := proc.DescriptorLimit()
	if most := limit / 4 * 3; c.connections.Add(1) > int64(most) {
		return fmt.Sprintf("this node's agent already has the %d connections "+
			"that a `ulimit -n` of %d allows; raise the hard limit", most, limit)
	}
	return ""
}

func (c *capacity) give() { c.connections.Add(-1) }
