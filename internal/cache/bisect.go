package cache

import (
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// Revoke retires an entry that no ticket holds. It reports whether the store now says so to every node;
// otherwise only this node knows.
func (cl *Session) Revoke(ref entry.Ref, key entry.Key, reason string) (everywhere bool) {
	cl.open()
	cl.setAside(ref)
	marks, _ := cl.own.dir.Marks(false)
	if everywhere = marks.Aside[ref]; !everywhere {
		_ = cl.unpublished.SetAside(ref)
	}
	event := cl.event(journal.SetAside, time.Now())
	event.Runtime, event.Name, event.Key, event.Entry = key.Runtime, key.Name, ref.Key.String(), ref.ID.String()
	event.Reason = reason
	cl.record(event)
	return everywhere
}

// AnyKey lets every key be loaded, when it is in a Program's Only.
var AnyKey entry.Digest
