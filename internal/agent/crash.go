package agent

import (
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/diagnose/bisect"
	"github.com/jitonce/jitonce/internal/diagnose/crash"
	"github.com/jitonce/jitonce/internal/node/host"
)

// A bad entry can kill the process that loads it, which then cannot reject it. So the agent keeps track of
// the entry that a program is loading, and revokes it if the program crashes meanwhile.
type loading struct {
	ticket *cache.Ticket      // nil while nothing is being loaded
	exit   *crash.ExitWatcher // nil until the first hit
}

// noteLoading runs before each reply, since the program may not survive a hit.
func (c *Conn) noteLoading() {
	hit := c.innermostHit()
	c.loading.ticket = hit
	if hit != nil {
		c.NoteServed(hit)
		if c.loading.exit == nil {
			c.loading.exit = crash.NewExitWatcher(c.Program.PID)
		}
	}
	if c.loading.exit != nil {
		c.loading.exit.Loading(hit != nil)
	}
}

// NoteServed makes a hit a suspect for `jitonce bisect`, if that is what runs the program.
func (c *Conn) NoteServed(hit *cache.Ticket) {
	if file := c.Program.allowedKeysFile; file != "" {
		bisect.RecordServed(file, bisect.Served{
			Entry: hit.Entry.String(), Runtime: hit.Key.Runtime, Name: hit.Key.Name, Store: c.Program.Settings.Store,
		})
	}
}

// innermostHit returns the newest open ticket if it is a hit. A load can start a compile, and a crash in
// that compile is not the entry's fault.
func (c *Conn) innermostHit() *cache.Ticket {
	newest := 0
	for id := range c.tickets {
		newest = max(newest, id)
	}
	if t := c.tickets[newest]; t != nil && t.Entry != nil {
		return t.Ticket
	}
	return nil
}

// revokeIfCrashed runs when the connection has ended.
func (c *Conn) revokeIfCrashed() {
	if c.loading.exit == nil {
		return
	}
	defer c.loading.exit.Close()
	// A bisection needs the same entries in every run, and revokes the guilty one itself.
	if c.loading.ticket == nil || c.Program.Only != nil {
		return
	}
	if how, crashed := c.loading.exit.Crash(); crashed && !isFull(c.agent.scratch) {
		c.loading.ticket.Revoke("a process " + how + " while loading it")
	}
}

// isFull reports whether a directory's disk has no room. Loaders write there, and some crash if they cannot,
// by SIGBUS or by a fatal error of LLVM's. Such a crash says nothing about the entry.
func isFull(directory string) bool {
	const room = 1 << 20
	disk, err := host.FilesystemOf(directory)
	return err == nil && disk.LacksRoom(room)
}
