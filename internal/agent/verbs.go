package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/recipe"
)

// coreVerbs lists the requests that any adapter can make. docs/protocol.md describes them.
func (c *Conn) coreVerbs() map[string]Handler {
	return map[string]Handler{
		"get":         c.get,
		"reject":      c.reject,
		"loaded":      c.settle(func(t *ticket, _ protocol.Frame) error { t.Loaded(); return nil }),
		"skip":        c.settle(func(t *ticket, _ protocol.Frame) error { t.Skip(); return nil }),
		"abandon":     c.settle(c.abandon),
		"unusable":    c.settle(unusable),
		"put":         c.settle(put),
		"bypass":      c.bypass,
		"flush":       c.flush,
		"summary":     c.summary,
		"max-wait":    c.maxWait,
		"directory":   c.directory,
		"worker-died": c.workerDied,
	}
}

// A ticket is a `get` or a `bypass` that the adapter has not yet settled.
type ticket struct {
	*cache.Ticket
	id int
	// check is the adapter's own digest of its key. A signal handler or a finaliser can enter an adapter in
	// mid-request, so both sides compare it to be sure that an entry is for the key that they have in mind.
	check string
}

func (c *Conn) ticketOf(frame protocol.Frame) (*ticket, error) {
	id, _ := strconv.Atoi(frame.Fields["ticket"])
	if c.tickets[id] == nil {
		return nil, errors.New("no such ticket")
	}
	return c.tickets[id], nil
}

// reply offers the ticket's entry, or else tells the adapter to compile.
func (t *ticket) reply() protocol.Frame {
	fields := protocol.Fields{"ticket": strconv.Itoa(t.id), "check": t.check, "key": t.RecipeKey()}
	if e := t.Entry; e != nil {
		return protocol.Frame{Verb: "hit", Fields: fields, Size: e.BodySize, Body: e.Body()}
	}
	if t.Keep {
		fields["keep"] = "yes"
	}
	return protocol.Frame{Verb: "compile", Fields: fields}
}

func (c *Conn) get(ctx context.Context, frame protocol.Frame) (reply protocol.Frame, err error) {
	fields := frame.Fields
	key := entry.Key{Runtime: fields["runtime"], Name: fields["name"], Parts: fields.Prefixed("part:")}
	request := cache.Request{Key: key, Family: fields["family"]}
	if text, given := fields["hold"]; given {
		if request.Hold, err = time.ParseDuration(text); err != nil {
			return reply, err
		}
		request.NoLease = request.Hold <= 0
	}
	request.Missed = sync.OnceFunc(func() {
		for _, extension := range c.agent.extensions {
			if extension.Missed != nil {
				extension.Missed(c, fields)
			}
		}
	})
	c.Cache.NoteOrigin(fields["origin"])
	return c.offer(c.Cache.Get(ctx, request), frame), nil
}

// offer keeps a ticket until the adapter settles it, and returns the reply that hands it over.
func (c *Conn) offer(opened *cache.Ticket, request protocol.Frame) protocol.Frame {
	c.lastTicket++
	t := &ticket{opened, c.lastTicket, request.Fields["check"]}
	c.tickets[t.id] = t
	return t.reply()
}

func (c *Conn) reject(ctx context.Context, frame protocol.Frame) (protocol.Frame, error) {
	t, err := c.ticketOf(frame)
	if err != nil {
		return protocol.Frame{}, err
	}
	t.Reject(ctx, frame.Fields["reason"])
	return t.reply(), nil
}

// settle returns a handler that closes the frame's ticket in the way given.
func (c *Conn) settle(how func(*ticket, protocol.Frame) error) Handler {
	return func(_ context.Context, frame protocol.Frame) (protocol.Frame, error) {
		t, err := c.ticketOf(frame)
		if err != nil {
			return protocol.Frame{}, err
		}
		delete(c.tickets, t.id)
		if site, given := frame.Fields["site"]; given && json.Unmarshal([]byte(site), &t.Site) != nil {
			t.Site = nil
		}
		defer c.Cache.SaveRecipes()
		return OK(nil), how(t, frame)
	}
}

func (c *Conn) abandon(t *ticket, frame protocol.Frame) error {
	switch fields := frame.Fields; {
	case fields["unstorable"] == "yes":
		t.Refuse(fields["reason"])
	case fields["lasting"] == "yes":
		t.Decline(fields["reason"])
	case fields["until"] == "exit": // The adapter is about to become the compiler, and cannot say when that ends.
		t.Release(fields["reason"])
		c.Go(func() {
			c.Program.Process.Wait()
			t.Abandon(fields["reason"])
		})
	default:
		t.Abandon(fields["reason"])
	}
	return nil
}

func unusable(t *ticket, frame protocol.Frame) error {
	t.Unusable(frame.Fields["reason"])
	return nil
}

func put(t *ticket, frame protocol.Frame) error {
	if frame.Fields["check"] != t.check {
		t.Abandon("the adapter sent an entry for another key")
		return nil
	}
	if body, given := frame.Fields["recipe"]; given {
		t.LeaveRecipe(recipe.Recipe{
			Body: body, Modules: strings.Fields(frame.Fields["modules"]), Needs: strings.Fields(frame.Fields["needs"]),
			Premises: strings.Fields(frame.Fields["premises"]),
		})
	}
	return t.Put(frame.Body, frame.Size, frame.Fields.Prefixed("note:"))
}

func (c *Conn) bypass(_ context.Context, frame protocol.Frame) (protocol.Frame, error) {
	return c.offer(c.Cache.Bypass(frame.Fields["runtime"], frame.Fields["name"], frame.Fields["reason"]), frame), nil
}

func (c *Conn) flush(context.Context, protocol.Frame) (protocol.Frame, error) {
	c.agent.cache.FlushJournals(time.Second)
	return OK(nil), nil
}

// maxWait is for an adapter that does some waiting of its own.
func (c *Conn) maxWait(context.Context, protocol.Frame) (protocol.Frame, error) {
	return OK(protocol.Fields{"seconds": strconv.FormatFloat(c.Program.Settings.MaxWait.Seconds(), 'f', -1, 64)}), nil
}

// directory makes a directory on this node: for the process, for its run, or one that lasts.
func (c *Conn) directory(_ context.Context, frame protocol.Frame) (protocol.Frame, error) {
	scope, name := frame.Fields["scope"], filepath.Base(frame.Fields["name"])
	path := filepath.Join(c.Program.RunDir, name)
	if scope == "lasting" {
		path = rundir.Lasting(c.agent.scratch, name)
	}
	err := c.MakeDirectory(path)
	if err == nil && scope == "process" {
		path, err = os.MkdirTemp(path, "process-")
	}
	if err != nil {
		c.WarnNoRoom("make a private directory", err)
		return OK(nil), nil
	}
	if scope == "lasting" {
		c.agent.upkeep.holdLasting(path)
	}
	if c.Program.run != nil {
		c.Program.run.Keep(path)
	}
	return OK(protocol.Fields{"path": path}), nil
}

// MakeDirectory makes a directory under the run's scratch directory, or under the agent's. Runtimes load code from
// it, so it refuses if a cleaner has removed that scratch directory and another user has taken the name.
func (c *Conn) MakeDirectory(path string) error {
	scratch := rundir.ScratchOf(c.Program.RunDir)
	if !strings.HasPrefix(path, scratch+"/") {
		scratch = c.agent.scratch
	}
	if !host.ReclaimScratch(scratch) {
		return errors.New(scratch + " is no longer private")
	}
	return os.MkdirAll(path, 0o700)
}

// WarnNoRoom tells the user, once for each job, that an action failed in the node's scratch directory.
func (c *Conn) WarnNoRoom(action string, err error) {
	c.Cache.Warn("no room", "cannot "+action+" ("+err.Error()+"); set JITONCE_LOCAL to a private directory with room")
}
