package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

func init() {
	verbs["get"] = (*session).get
	verbs["reject"] = (*session).reject
	verbs["bypass"] = (*session).bypass
	verbs["directory"] = (*session).directory
	verbs["flush"] = (*session).flush
	verbs["loaded"] = settling(func(t *ticket, _ protocol.Frame) error { t.Loaded(); return nil })
	verbs["skip"] = settling(func(t *ticket, _ protocol.Frame) error { t.Skip(); return nil })
	verbs["abandon"] = settling(abandon)
	verbs["unusable"] = settling(func(t *ticket, f protocol.Frame) error { t.Unusable(f.Fields["reason"]); return nil })
	verbs["put"] = settling(put)
}

var errNoTicket = errors.New("no such ticket")

// A ticket is an open request of a session.
type ticket struct {
	*cache.Ticket
	// check is the adapter's own digest of its key. A signal handler or a finaliser can enter an adapter in
	// mid-request, so both sides compare it to be sure that an entry is for the key that they have in mind.
	check string
}

func abandon(t *ticket, frame protocol.Frame) error {
	if frame.Fields["unstorable"] == "yes" {
		t.Refuse(frame.Fields["reason"])
	} else {
		t.Abandon(frame.Fields["reason"])
	}
	return nil
}

func put(t *ticket, frame protocol.Frame) error {
	if frame.Fields["check"] != t.check {
		t.Abandon("the adapter sent an entry for another key")
		return nil
	}
	return t.Put(frame.Body, frame.Size, frame.Fields.Prefixed("note:"))
}

func (s *session) get(frame protocol.Frame) (protocol.Frame, error) {
	fields := frame.Fields
	request := cache.Request{Key: entry.Key{Runtime: fields["runtime"], Name: fields["name"], Parts: fields.Prefixed("part:")}}
	if text, given := fields["hold"]; given {
		var err error
		if request.Hold, err = time.ParseDuration(text); err != nil {
			return protocol.Frame{}, err
		}
		request.NoLease = request.Hold <= 0
	}
	s.lastTicket++
	id := strconv.Itoa(s.lastTicket)
	s.tickets[id] = &ticket{s.client.Get(s.ctx, request), fields["check"]}
	return s.offer(id), nil
}

func (s *session) reject(frame protocol.Frame) (protocol.Frame, error) {
	id := frame.Fields["ticket"]
	if s.tickets[id] == nil {
		return protocol.Frame{}, errNoTicket
	}
	s.tickets[id].Reject(s.ctx, frame.Fields["reason"])
	return s.offer(id), nil
}

func (s *session) offer(id string) protocol.Frame {
	ticket, fields := s.tickets[id], protocol.Fields{"ticket": id, "check": s.tickets[id].check}
	if e := ticket.Entry; e != nil {
		if !s.program.Settings.Log { // or its settling prints a line, which the adapter must wait for
			fields["may-be-quiet"] = "yes"
		}
		return protocol.Frame{Verb: "hit", Fields: fields, Size: e.BodySize, Body: e.Body()}
	}
	if ticket.Keep {
		fields["keep"] = "yes"
	}
	return protocol.Frame{Verb: "compile", Fields: fields}
}

func settling(settle func(*ticket, protocol.Frame) error) handler {
	return func(s *session, frame protocol.Frame) (protocol.Frame, error) {
		id := frame.Fields["ticket"]
		ticket := s.tickets[id]
		if ticket == nil {
			return protocol.Frame{}, errNoTicket
		}
		delete(s.tickets, id)
		return done, settle(ticket, frame)
	}
}

func (s *session) bypass(frame protocol.Frame) (protocol.Frame, error) {
	s.client.Bypass(frame.Fields["runtime"], frame.Fields["name"], frame.Fields["reason"])
	return done, nil
}

func (s *session) flush(protocol.Frame) (protocol.Frame, error) {
	s.agent.cache.FlushJournals(time.Second)
	return done, nil
}

// directory makes a directory on this node, for the process, for its run, or to last.
func (s *session) directory(frame protocol.Frame) (protocol.Frame, error) {
	path, err := s.makeDirectory(frame.Fields["scope"], filepath.Base(frame.Fields["name"]))
	if err != nil {
		s.client.Warn("cache", "cannot make a private directory ("+err.Error()+"); set JITONCE_LOCAL to a directory with room")
		return done, nil
	}
	return protocol.Frame{Verb: "ok", Fields: protocol.Fields{"path": path}}, nil
}

func (s *session) makeDirectory(scope, name string) (string, error) {
	path := filepath.Join(s.program.runDir, name)
	if scope == "lasting" {
		path = rundir.Lasting(s.agent.scratch, name)
	}
	if err := os.MkdirAll(path, 0o700); err != nil || scope != "process" {
		return path, err
	}
	return os.MkdirTemp(path, "process-")
}
