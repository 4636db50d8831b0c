package pocl

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/protocol"
)

// maxHold bounds the peers' wait for a compile that fails without a trace, on a thread that then does other work.
const maxHold = 2 * time.Minute

// The shim keeps a thread on one connection for as long as the replies are stillCompiling.
var done, stillCompiling = agent.OK(nil), agent.OK(protocol.Fields{"compiling": "yes"})

// A shimConn is one connection of the shim.
type shimConn struct {
	*agent.Conn
	current *compile // nil between compiles
}

// A compile runs from a miss to the rename of its file.
type compile struct {
	file   File
	ticket *cache.Ticket // nil if PoCL turned out to be unpacking the file from a program binary
	// stop ends the watch for failure. It is true if the ticket is still open, and false if the watch has abandoned it.
	stop func() bool
}

// Verbs answers the shim.
func Verbs(c *agent.Conn) map[string]agent.Handler {
	s := &shimConn{Conn: c}
	return map[string]agent.Handler{
		"pocl-start": s.start, "pocl-restore": s.restore, "pocl-access": s.access, "pocl-rename": s.rename,
	}
}

// start gives a process its own cache directory.
func (s *shimConn) start(context.Context, protocol.Frame) (protocol.Frame, error) {
	if s.Program.Settings.LeavesAlone("pocl") {
		return done, nil
	}
	parent := filepath.Join(s.Program.RunDir, "pocl")
	directory, err := s.newDirectory(parent)
	if err != nil {
		s.WarnNoRoom("make a directory for PoCL", err)
		return done, nil
	}
	s.Go(func() { sweepDirectories(parent) })
	return agent.OK(protocol.Fields{"directory": directory}), nil
}

// restore makes a process's directory again after a cleaner has removed it.
func (s *shimConn) restore(_ context.Context, request protocol.Frame) (protocol.Frame, error) {
	path := request.Fields["path"]
	if filepath.Dir(path) == filepath.Join(s.Program.RunDir, "pocl") {
		if err := s.MakeDirectory(path); err != nil {
			s.WarnNoRoom("make a directory for PoCL", err)
		}
	}
	if s.current != nil {
		return stillCompiling, nil
	}
	return done, nil
}

// access hears of each file that PoCL misses, and of every file that a compiling thread looks for.
// On a hit it writes the file before it replies, so that PoCL finds it.
func (s *shimConn) access(ctx context.Context, request protocol.Frame) (protocol.Frame, error) {
	path := request.Fields["path"]
	file, isResult := Recognise(path)
	if current := s.current; current != nil {
		switch {
		case path == filepath.Dir(current.file.Path): // PoCL looks for this only when it unpacks a program binary.
			current.file.MarkUnpacked()
			s.dropCompile()
			// PoCL before 4.0 looks for the file once more, and that is no new miss.
			s.current = &compile{file: current.file, stop: func() bool { return false }}
			return stillCompiling, nil
		case path == current.file.Path || !isResult || file.IsOtherFormOf(current.file):
			return stillCompiling, nil
		}
		s.dropCompile() // The thread has gone on to another result without finishing this one.
	}
	if !isResult || file.Exists() {
		return done, nil
	}
	id, _ := strconv.Atoi(request.Fields["thread"])
	asker := thread{pid: s.Program.PID, id: id}
	key, err := file.Key(request.Fields)
	if err != nil {
		return s.begin(ctx, file, s.Cache.Bypass(key.Runtime, key.Name, err.Error()), asker), nil
	}
	wanted := cache.Request{Key: key, Hold: maxHold, NoLease: !file.CanBeCompiled()}
	if !file.IsBitcode() && asker.id != asker.pid {
		// A kernel can take many minutes. No bound is needed on PoCL's workers, which sleep once they have failed.
		wanted.Hold = 0
	}
	// A thread that waits for bitcode holds PoCL's compiler lock, so its process's other compiles sleep but have
	// not failed. This cannot deadlock, since the peer that it waits for holds its own lock already.
	asker.setBusy(file.IsBitcode())
	ticket := s.Cache.Get(ctx, wanted)
	asker.setBusy(false)
	if s.unpack(ctx, ticket, file) {
		return done, nil
	}
	return s.begin(ctx, file, ticket, asker), nil
}

func (s *shimConn) begin(ctx context.Context, file File, ticket *cache.Ticket, compiler thread) protocol.Frame {
	s.current = &compile{file: file, ticket: ticket}
	s.current.watchForFailure(ctx, compiler)
	return stillCompiling
}

// unpack writes a hit's file and settles the ticket. It is false if the ticket is for a compile.
func (s *shimConn) unpack(ctx context.Context, ticket *cache.Ticket, file File) bool {
	for ticket.Entry != nil {
		switch err := file.Unpack(ticket.Entry.Body(), ticket.Entry.BodySize); {
		case errors.Is(err, entry.ErrDamaged):
			ticket.Reject(ctx, err.Error())
			continue
		case err != nil:
			ticket.Unusable(err.Error())
			s.WarnNoRoom("write a kernel for PoCL", err)
		default:
			s.NoteServed(ticket)
			ticket.Loaded()
		}
		return true
	}
	return false
}

// rename hears that PoCL has finished a file, and stores it if it is the one that was missed.
func (s *shimConn) rename(ctx context.Context, request protocol.Frame) (protocol.Frame, error) {
	current := s.current
	if current == nil {
		return done, nil
	}
	if current.file.Path != request.Fields["path"] {
		return stillCompiling, nil
	}
	s.current = nil
	ticket := current.ticket
	if ticket == nil {
		return done, nil
	}
	if ticket.Keyless {
		if current.stop() {
			ticket.Abandon("")
		}
		return done, nil
	}
	if !current.stop() { // The compile only seemed to have failed, so storing it takes a new ticket.
		if ticket = s.Cache.Get(ctx, cache.Request{Key: ticket.Key, NoLease: true}); ticket.Entry != nil {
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

func (s *shimConn) dropCompile() {
	if s.current.stop() {
		s.current.ticket.Skip()
	}
	s.current = nil
}
