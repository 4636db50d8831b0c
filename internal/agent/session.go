package agent

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/protocol"
)

// A handler answers one request. An error ends the connection, which the adapter survives.
type handler func(s *session, request protocol.Frame) (reply protocol.Frame, err error)

// verbs holds every request that adapters can make. Files of this package add to it in init.
var verbs = map[string]handler{}

var done = protocol.Frame{Verb: "ok"}

// While a request takes long, a frame this often tells the adapter that the agent lives, and the agent that the adapter does.
const stillHere = time.Second

// With fewer sessions than this, waking a second thread costs more than it saves.
const crowd = 16

// A session is one connection of one program. Its requests come one at a time.
type session struct {
	agent   *Agent
	program *program
	client  *cache.Session
	ctx     context.Context // ends when the adapter has gone

	tickets    map[string]*ticket
	lastTicket int
	loading    loading
	pocl       *poclCompile

	connection *net.UnixConn
	writing    sync.Mutex
	answering  bool
}

func (a *Agent) serve(p *program, connection *net.UnixConn, frames *protocol.Reader, warning string) {
	ctx, gone := context.WithCancel(context.Background())
	defer gone()
	s := &session{agent: a, program: p, ctx: ctx, tickets: map[string]*ticket{}, connection: connection}
	if a.upkeep.sessions.Add(1) == crowd {
		runtime.GOMAXPROCS(2)
	}
	s.client = a.cache.Connect(p.Program, s)
	defer s.close()

	heartbeat := s.newHeartbeat(gone)
	defer heartbeat.Stop()
	for {
		request, err := frames.Next()
		if err != nil {
			return
		}
		awaited := request.Fields["quiet"] != "yes"
		if awaited {
			s.writing.Lock()
			s.answering = true
			heartbeat.Reset(stillHere)
			s.writing.Unlock()
		}
		if warning != "" {
			s.client.Warn("cache", warning)
			warning = ""
		}
		reply, err := s.answer(request)
		a.upkeep.noteRequest()
		s.noteLoading()
		if err != nil || (awaited && s.reply(reply) != nil) {
			return
		}
	}
}

func (s *session) answer(request protocol.Frame) (reply protocol.Frame, err error) {
	// A bug in one request must not cost the node's other programs their agent.
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("%v", bug)
			s.Warn("agent", fmt.Sprintf("a bug in the agent (%v) makes this process compile privately; please report it", bug))
		}
	}()
	handle := verbs[request.Verb]
	if handle == nil {
		return protocol.Frame{Verb: "unknown"}, nil
	}
	return handle(s, request)
}

func (s *session) newHeartbeat(gone func()) (timer *time.Timer) {
	s.writing.Lock()
	defer s.writing.Unlock()
	timer = time.AfterFunc(stillHere, func() {
		s.writing.Lock()
		defer s.writing.Unlock()
		if !s.answering {
			return
		}
		if protocol.Write(s.connection, protocol.Frame{Verb: "wait"}) != nil {
			gone()
			return
		}
		timer.Reset(stillHere)
	})
	return timer
}

func (s *session) reply(frame protocol.Frame) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.answering = false
	return protocol.Write(s.connection, frame)
}

// Say implements cache.Notifier. The adapter prints the line, so the agent needs none of its descriptors.
func (s *session) Say(text string) {
	s.send(protocol.Frame{Verb: "say", Fields: protocol.Fields{"text": text}})
}

// Warn implements cache.Notifier.
func (s *session) Warn(cause, text string) {
	s.send(protocol.Frame{Verb: "warn", Fields: protocol.Fields{"cause": cause, "text": text}})
}

func (s *session) send(frame protocol.Frame) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = protocol.Write(s.connection, frame)
}

func (s *session) close() {
	s.connection.Close()
	s.setAsideIfCrashed()
	s.client.Close()
	s.agent.upkeep.noteClose()
}
