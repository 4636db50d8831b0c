package agent

import (
	"context"

	"github.com/jitonce/jitonce/internal/protocol"
)

// An Extension is a part of the agent that only some runtimes or settings need. Any field may be nil.
type Extension struct {
	// Verbs is called once for each connection, so its handlers can keep state from one request to the next.
	Verbs func(*Conn) map[string]Handler
	// Watch is called once for each program, and must return at once. The context ends with the program.
	Watch func(context.Context, *Program)
	// Missed is given the fields of a `get` that no store has, before the compile or the wait for another node's.
	// It must return at once.
	Missed func(*Conn, protocol.Fields)
}

// A Handler answers one request. The context ends when the adapter has gone.
// An error ends the connection, after which the adapter compiles for itself.
type Handler func(context.Context, protocol.Frame) (reply protocol.Frame, err error)

// OK returns the usual reply, with any fields.
func OK(fields protocol.Fields) protocol.Frame { return protocol.Frame{Verb: "ok", Fields: fields} }
