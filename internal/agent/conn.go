package agent

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/protocol"
)

// While a request takes long, the agent sends a `wait` frame this often.
// That tells the adapter that the agent lives, and a failure to send it tells the agent that the adapter has gone.
const heartbeatInterval = time.Second

// A Conn is one connection of one program. Its requests come one at a time.
type Conn struct {
	Program *Program
	Cache   *cache.Session

	agent      *agent
	verbs      map[string]Handler
	tickets    map[int]*ticket
	lastTicket int
	loading    loading

	socket    *net.UnixConn
	writing   sync.Mutex // guards writes to the socket, and answering
	answering bool
}

// Go runs work in the background. The agent stays until it returns.
func (c *Conn) Go(work func()) { c.agent.keepAlive(work) }

// serve answers requests until the connection ends. A warning is passed on before the first reply.
func (a *agent) serve(p *Program, socket *net.UnixConn, frames *protocol.Reader, warning string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c := &Conn{Program: p, agent: a, tickets: map[int]*ticket{}, socket: socket}
	c.Cache = a.cache.Connect(p.Program, notifier{c})
	a.upkeep.connections.Add(1)
	defer c.close()
	c.verbs = c.coreVerbs()
	for _, extension := range a.extensions {
		if extension.Verbs != nil {
			maps.Copy(c.verbs, extension.Verbs(c))
		}
	}

	heartbeat := c.newHeartbeat(cancel)
	defer heartbeat.Stop()
	for {
		request, err := frames.Next()
		if err != nil {
			return
		}
		c.writing.Lock()
		c.answering = true
		heartbeat.Reset(heartbeatInterval)
		c.writing.Unlock()
		if warning != "" {
			c.Cache.Warn("scratch", warning)
			warning = ""
		}
		reply, err := c.answer(ctx, request)
		a.upkeep.noteRequest()
		c.noteLoading()
		if err != nil || c.reply(reply) != nil {
			return
		}
	}
}

func (c *Conn) answer(ctx context.Context, request protocol.Frame) (reply protocol.Frame, err error) {
	// A bug in one request must not cost the node's other programs their agent.
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("%v", bug)
			log.Printf("a bug in the request %q: %v\n%s", request.Verb, bug, debug.Stack())
			notifier{c}.Warn("agent",
				fmt.Sprintf("a bug in the agent (%v) makes this process compile privately; please report it", bug))
		}
	}()
	handle := c.verbs[request.Verb]
	if handle == nil {
		return protocol.Frame{Verb: "unknown"}, nil
	}
	// A load or a compile may follow, and need its directories. None follows a request that settles a ticket.
	if settles := request.Fields["ticket"] != "" && request.Verb != "reject"; c.Program.run != nil && !settles {
		c.Program.run.Repair()
	}
	return handle(ctx, request)
}

// newHeartbeat returns a timer that sends `wait` frames for as long as a request is being answered.
func (c *Conn) newHeartbeat(adapterGone func()) (timer *time.Timer) {
	c.writing.Lock()
	defer c.writing.Unlock()
	timer = time.AfterFunc(heartbeatInterval, func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		if !c.answering {
			return
		}
		if protocol.Write(c.socket, protocol.Frame{Verb: "wait"}) != nil {
			adapterGone()
			return
		}
		timer.Reset(heartbeatInterval)
	})
	return timer
}

func (c *Conn) reply(frame protocol.Frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.answering = false
	return protocol.Write(c.socket, frame)
}

func (c *Conn) close() {
	c.socket.Close()
	c.revokeIfCrashed()
	c.Cache.Close()
	c.agent.upkeep.noteClose()
}

// A notifier has the adapter print the cache's messages, so that the agent needs none of the program's descriptors.
type notifier struct{ conn *Conn }

func (n notifier) Say(text string) { n.send("say", protocol.Fields{"text": text}) }

func (n notifier) Warn(cause, text string) {
	log.Printf("warned job %s: %s", n.conn.Program.Labels.Job, text)
	n.send("warn", protocol.Fields{"cause": cause, "text": text})
}

func (n notifier) send(verb string, fields protocol.Fields) {
	n.conn.writing.Lock()
	defer n.conn.writing.Unlock()
	_ = protocol.Write(n.conn.socket, protocol.Frame{Verb: verb, Fields: fields})
}
