package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/private"
	"github.com/jitonce/jitonce/internal/wire"
)

func init() {
	verbs["get"] = (*session).get
	verbs["reject"] = (*session).reject
	verbs["bypass"] = (*session).bypass
	verbs["directory"] = (*session).directory
	verbs["flush"] = (*session).flush
	verbs["loaded"] = settling(func(t *cache.Ticket, _ wire.Frame) error { t.Loaded(); return nil })
	verbs["skip"] = settling(func(t *cache.Ticket, _ wire.Frame) error { t.Skip(); return nil })
	verbs["abandon"] = settling(func(t *cache.Ticket, f wire.Frame) error { t.Abandon(f.Fields["reason"]); return nil })
	verbs["put"] = settling(func(t *cache.Ticket, f wire.Frame) error { return t.Put(f.Body, f.Size, f.Fields.Prefixed("note:")) })
}

var errNoTicket = errors.New("no such ticket")

func (s *session) get(frame wire.Frame) (wire.Frame, error) {
	fields := frame.Fields
	request := cache.Request{Key: entry.Key{Runtime: fields["runtime"], Name: fields["name"], Parts: fields.Prefixed("part:")}}
	if text, given := fields["hold"]; given {
		var err error
		if request.Hold, err = time.ParseDuration(text); err != nil {
			return wire.Frame{}, err
		}
		request.NoLease = request.Hold <= 0
	}
	s.lastTicket++
	id := strconv.Itoa(s.lastTicket)
	s.tickets[id] = s.client.Get(s.ctx, request)
	return s.offer(id), nil
}

func (s *session) reject(frame wire.Frame) (wire.Frame, error) {
	id := frame.Fields["ticket"]
	if s.tickets[id] == nil {
		return wire.Frame{}, errNoTicket
	}
	s.tickets[id].Reject(s.ctx, frame.Fields["reason"])
	return s.offer(id), nil
}

func (s *session) offer(id string) wire.Frame {
	ticket, fields := s.tickets[id], wire.Fields{"ticket": id}
	if e := ticket.Entry; e != nil {
		if !s.program.Settings.Log { // or its settling prints a line, which the adapter must wait for
			fields["may-be-quiet"] = "yes"
		}
		return wire.Frame{Verb: "hit", Fields: fields, Size: e.BodySize, Body: e.Body()}
	}
	if ticket.Keep {
		fields["keep"] = "yes"
	}
	return wire.Frame{Verb: "compile", Fields: fields}
}

func settling(settle func(*cache.Ticket, wire.Frame) error) handler {
	return func(s *session, frame wire.Frame) (wire.Frame, error) {
		id := frame.Fields["ticket"]
		ticket := s.tickets[id]
		if ticket == nil {
			return wire.Frame{}, errNoTicket
		}
		delete(s.tickets, id)
		return done, settle(ticket, frame)
	}
}

func (s *session) bypass(frame wire.Frame) (wire.Frame, error) {
	s.client.Bypass(frame.Fields["runtime"], frame.Fields["name"], frame.Fields["reason"])
	return done, nil
}

func (s *session) flush(wire.Frame) (wire.Frame, error) {
	s.agent.cache.FlushJournals(time.Second)
	return done, nil
}

// directory makes a directory on this node, for the process, for its run, or to last.
func (s *session) directory(frame wire.Frame) (wire.Frame, error) {
	path, err := s.makeDirectory(frame.Fields["scope"], filepath.Base(frame.Fields["name"]))
	if err != nil {
		s.client.Warn("cache", "cannot make a private directory ("+err.Error()+"); set JITONCE_LOCAL to a directory with room")
		return done, nil
	}
	return wire.Frame{Verb: "ok", Fields: wire.Fields{"path": path}}, nil
}

func (s *session) makeDirectory(scope, name string) (string, error) {
	path := filepath.Join(s.program.runDir, name)
	if scope == "lasting" {
		path = private.Lasting(s.agent.scratch, name)
	}
	if err := os.MkdirAll(path, 0o700); err != nil || scope != "process" {
		return path, err
	}
	return os.MkdirTemp(path, "process-")
}
