package agent

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/pocl"
	"github.com/jitonce/jitonce/internal/protocol"
)

const (
	// poclHold bounds the wait for a compile that fails without a trace, on a thread that then goes on working.
	poclHold      = 2 * time.Minute
	poclGlance    = 100 * time.Millisecond
	poclRestLimit = 10 // glances
	// A compile that has worked for long is looked at less often, which delays news of its failure by an eighth.
	poclSlowestGlance = time.Second
)

func init() {
	verbs["pocl-start"] = (*session).poclStart
	verbs["pocl-access"] = (*session).poclAccess
	verbs["pocl-rename"] = (*session).poclRename
}

// A poclCompile runs from a miss to the rename of its file. The shim keeps its thread on one session meanwhile.
type poclCompile struct {
	file   pocl.File
	ticket *cache.Ticket
	// stop ends the watch for failure. It is false if the watch has settled the ticket.
	stop func() bool
}

var stillCompiling = protocol.Frame{Verb: "ok", Fields: protocol.Fields{"compiling": "yes"}}

func (s *session) poclStart(protocol.Frame) (protocol.Frame, error) {
	if s.program.Settings.LeavesAlone("pocl") {
		return done, nil
	}
	parent := filepath.Join(s.program.runDir, "pocl")
	directory, err := pocl.NewDirectory(parent, s.program.PID)
	if err != nil {
		s.client.Warn("cache", "cannot make a directory for PoCL ("+err.Error()+"); set JITONCE_LOCAL to one with room")
		return done, nil
	}
	s.agent.keepAlive(func() { pocl.SweepDirectories(parent) })
	return protocol.Frame{Verb: "ok", Fields: protocol.Fields{"directory": directory}}, nil
}

// poclAccess hears of each file that is missing, and of every file that a compiling thread looks for.
func (s *session) poclAccess(request protocol.Frame) (protocol.Frame, error) {
	path := request.Fields["path"]
	file, isResult := pocl.Recognise(path)
	if current := s.pocl; current != nil {
		switch {
		case path == filepath.Dir(current.file.Path): // only the unpacking of a binary does this
			current.file.MarkUnpacked()
			s.dropPoclCompile()
			// PoCL before 4.0 looks for the file once more, and that is no new miss.
			s.pocl = &poclCompile{file: current.file, stop: func() bool { return false }}
			return stillCompiling, nil
		case path == current.file.Path || !isResult || file.IsStepTo(current.file):
			return stillCompiling, nil
		}
		s.dropPoclCompile()
	}
	if !isResult || file.Exists() {
		return done, nil
	}
	id, _ := strconv.Atoi(request.Fields["thread"])
	thread := pocl.Thread{PID: s.program.PID, ID: id}
	wanted := cache.Request{Key: file.Key(request.Fields), Hold: poclHold, NoLease: !file.CanBeCompiled()}
	if !file.IsBitcode() && thread.ID != thread.PID {
		wanted.Hold = 0 // a kernel can take many minutes, and PoCL's workers rest when they have failed
	}
	// This thread waits with PoCL's compiler locked. Whoever it waits for never waits in turn.
	s.agent.poclThreads.SetAtWork(thread, file.IsBitcode())
	ticket := s.client.Get(s.ctx, wanted)
	s.agent.poclThreads.SetAtWork(thread, false)
	if s.unpackForPocl(ticket, file) {
		return done, nil
	}
	s.pocl = &poclCompile{file: file, ticket: ticket}
	s.pocl.watch(s.ctx, thread, &s.agent.poclThreads)
	return stillCompiling, nil
}

// unpackForPocl settles a hit. It is false if PoCL must compile.
func (s *session) unpackForPocl(ticket *cache.Ticket, file pocl.File) bool {
	for ticket.Entry != nil {
		switch err := file.Unpack(ticket.Entry.Body(), ticket.Entry.BodySize); {
		case errors.Is(err, entry.ErrDamaged):
			ticket.Reject(s.ctx, err.Error())
			continue
		case err != nil:
			ticket.Unusable(err.Error())
			s.client.Warn("cache", "cannot write a kernel for PoCL ("+err.Error()+"); set JITONCE_LOCAL to a directory with room")
		default:
			s.noteServed(ticket)
			ticket.Loaded()
		}
		return true
	}
	return false
}

func (s *session) poclRename(request protocol.Frame) (protocol.Frame, error) {
	current := s.pocl
	if current == nil {
		return done, nil
	}
	if current.file.Path != request.Fields["path"] {
		return stillCompiling, nil
	}
	s.pocl = nil
	ticket := current.ticket
	if ticket == nil {
		return done, nil
	}
	if !current.stop() { // it only seemed to have failed
		if ticket = s.client.Get(s.ctx, cache.Request{Key: ticket.Key, NoLease: true}); ticket.Entry != nil {
			ticket.Skip()
			return done, nil
		}
	}
	packed, err := current.file.Pack()
	if err != nil {
		ticket.Abandon(err.Error())
		return done, nil
	}
	return done, ticket.Put(bytes.NewReader(packed), int64(len(packed)), nil)
}

func (s *session) dropPoclCompile() {
	if s.pocl.stop() {
		s.pocl.ticket.Skip()
	}
	s.pocl = nil
}

// watch releases the peers of a compile that has failed, since PoCL then calls nothing that the shim sees.
func (c *poclCompile) watch(session context.Context, thread pocl.Thread, threads *pocl.Threads) {
	ctx, cancel := context.WithCancel(session)
	ended := make(chan struct{})
	open := true
	c.stop = func() bool {
		cancel()
		<-ended
		return open
	}
	go func() {
		defer close(ended)
		defer threads.SetAtWork(thread, false)
		isWorking, began := thread.Watch(), time.Now()
		for rested := 0; open; {
			pause := poclGlance
			if rested == 0 {
				pause = min(max(pause, time.Since(began)/8), poclSlowestGlance)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			threads.SetAtWork(thread, isWorking())
			if rested++; threads.AnyAtWork(thread.PID) {
				rested = 0
			}
			if c.file.HasFailed() || rested >= poclRestLimit {
				c.ticket.Abandon("the build failed")
				open = false
			}
		}
	}()
}
