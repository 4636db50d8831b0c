package client

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

// A Client is the connection of an adapter that is written in Go. It serves one goroutine at a time.
// Without an agent it warns once, and every answer is "compile it yourself".
type Client struct {
	connection *os.File // nil once lost
	frames     *protocol.Reader
	say        func(text string)
}

// Connect reaches the agent. Its messages for the user go to say.
func Connect(values config.Values, say func(text string)) *Client {
	connection, frames, err := greet(NewHello(Direct, os.Getpid(), values, os.Getenv(rundir.Variable)))
	if err != nil {
		say(noAgent(err))
	}
	return &Client{connection, frames, say}
}

// Close passes any unfinished compile to a waiter.
func (c *Client) Close() {
	if c.connection != nil {
		c.connection.Close()
		c.connection = nil
	}
}

// A Ticket is the answer to a Get. Settle a hit by Loaded or Skip, and a compile by Put or Abandon.
type Ticket struct {
	Hit    bool
	Entry  []byte
	Wanted bool // whether a Put would be stored

	client *Client
	id     string
	check  string // the digest of the key, which the agent must repeat in its replies
}

// Get returns the entry, after waiting for a peer that compiles it, or else the duty to compile it.
func (c *Client) Get(key entry.Key) *Ticket {
	ticket := &Ticket{client: c, check: key.Digest().String()}
	fields := protocol.Fields{"runtime": key.Runtime, "name": key.Name, "check": ticket.check}
	fields.AddPrefixed("part:", key.Parts)
	ticket.take(c.Call("get", fields, nil))
	return ticket
}

// Bypass records a compile that has no key, and that lasts until this process ends.
func (c *Client) Bypass(runtime, name, reason string) {
	ticket := &Ticket{client: c}
	ticket.take(c.Call("bypass", protocol.Fields{"runtime": runtime, "name": name, "reason": reason}, nil))
	ticket.AbandonAtExit(reason)
}

func (t *Ticket) take(reply protocol.Frame, body []byte) {
	if reply.Verb != "" && reply.Fields["check"] != t.check {
		t.client.giveUp(errors.New("the agent answered another request"))
		reply, body = protocol.Frame{}, nil
	}
	t.id, t.Hit, t.Entry, t.Wanted = reply.Fields["ticket"], reply.Verb == "hit", body, reply.Fields["keep"] == "yes"
}

func (t *Ticket) call(verb string, fields protocol.Fields, body []byte) (protocol.Frame, []byte) {
	fields["ticket"] = t.id
	return t.client.Call(verb, fields, body)
}

// Loaded says that the entry is in use.
func (t *Ticket) Loaded() { t.call("loaded", protocol.Fields{}, nil) }

// Skip settles the ticket and records no hit.
func (t *Ticket) Skip() { t.call("skip", protocol.Fields{}, nil) }

// Reject says that the entry did not load. The ticket then holds a peer's fresh entry, or the duty to compile.
func (t *Ticket) Reject(reason string) {
	t.take(t.call("reject", protocol.Fields{"reason": reason}, nil))
}

// Abandon says that nothing will be put.
func (t *Ticket) Abandon(reason string) { t.call("abandon", protocol.Fields{"reason": reason}, nil) }

// AbandonAtExit is Abandon for a compile that has yet to run, and that lasts until this process ends.
func (t *Ticket) AbandonAtExit(reason string) {
	t.call("abandon", protocol.Fields{"reason": reason, "until": "exit"}, nil)
}

// Refuse is Abandon for a result that can never be stored, so that nobody waits for a compile of this key again.
func (t *Ticket) Refuse(reason string) {
	t.call("abandon", protocol.Fields{"reason": reason, "unstorable": "yes"}, nil)
}

// Put publishes the compile. Notes are named inputs that only the compile revealed.
func (t *Ticket) Put(body []byte, notes map[string]string) {
	if len(body) > protocol.MaxBody {
		t.Refuse(entry.ErrTooLarge.Error())
		return
	}
	fields := protocol.Fields{"check": t.check}
	fields.AddPrefixed("note:", notes)
	t.call("put", fields, body)
}

// Call sends any request and returns the reply with its body: an empty one without an agent.
func (c *Client) Call(verb string, fields protocol.Fields, body []byte) (protocol.Frame, []byte) {
	if c.connection == nil {
		return protocol.Frame{}, nil
	}
	request := protocol.Frame{Verb: verb, Fields: fields, Size: int64(len(body)), Body: bytes.NewReader(body)}
	err := protocol.Write(c.connection, request)
	for err == nil {
		var reply protocol.Frame
		if reply, err = c.frames.Next(); err != nil {
			break
		}
		switch reply.Verb {
		case "say", "warn":
			c.say(reply.Fields["text"])
		case "wait":
		default:
			content := make([]byte, reply.Size)
			if _, err = io.ReadFull(reply.Body, content); err == nil {
				return reply, content
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the agent hung up")
	}
	c.giveUp(err)
	return protocol.Frame{}, nil
}

func (c *Client) giveUp(err error) {
	c.say(noAgent(err))
	c.Close()
}
