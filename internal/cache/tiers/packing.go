package tiers

import (
	"errors"
	"log"
	"math"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	// A job that uses fewer entries is served quickly enough from their own files.
	minPackedEntries = 32
	maxNotedUses     = 1 << 16
	// After finding that another agent is packing, a busy one leaves the store alone for this long.
	heldPause = 2 * time.Second
)

// packNotes are what the next packing of one shared store needs to know.
type packNotes struct {
	used      []entry.Ref // in order of first use, which is the order that they are packed in
	seen      map[entry.Ref]bool
	storeUsed bool // the store itself, and not only the node's copies
	leftLoose int  // how many of the entries an earlier job left outside packs
	stored    int  // how many this agent has stored since it last asked for a packing
	heldUntil time.Time
	packReads map[entry.ID]int64
}

// isUrgent is true of a job that has outlived the chance to pack its entries before, so it will again.
// Such a job's entries are packed while it runs. Any other job's wait for a pause, since more may be coming.
func (p *packNotes) isUrgent() bool {
	return len(p.used) >= minPackedEntries && p.leftLoose > store.FewFiles
}

// noteUse notes for the next packing an entry that is in the store, or among the node's copies.
func (v *View) noteUse(e *entry.Entry, in *Tier) {
	if !v.CanWrite(v.Shared) || e.Size() > store.MaxPackedSize {
		return
	}
	// A node packs its copies only after the store, so a loose copy says that the store needs a look too.
	n, leftLoose := v.node, false
	if e.ID < n.firstOwnID {
		_, packSize := in.PackOf(e.Ref)
		leftLoose = packSize == 0
	}
	n.locked(func() {
		u := &v.Shared.shared.usage
		u.user, u.storeUsed = v, u.storeUsed || in == v.Shared
		if u.seen[e.Ref] || len(u.used) >= maxNotedUses {
			return
		}
		if u.seen[e.Ref], u.used = true, append(u.used, e.Ref); leftLoose {
			u.leftLoose++
		}
		if u.isUrgent() {
			notify(n.upkeepWanted)
		}
	})
}

// noteStored asks for a packing after every so many compiles. A job may store hundreds of small entries without a
// pause and be killed after the last, and those that no later job loads would then stay loose for good.
// Each packing makes every node read an index, so they become rarer as the job grows.
func (v *View) noteStored() {
	v.node.locked(func() {
		u := &v.Shared.shared.usage
		if u.stored++; u.stored >= max(2*minPackedEntries, len(u.used)/4) {
			u.stored = 0
			notify(v.node.upkeepWanted)
		}
	})
}

// forgetEvicted follows a packing of used that succeeded. If enough to be packed are still in no pack, those have been
// evicted. Every later packing would look for them again.
func (n *Node) forgetEvicted(s *sharedStore, used []entry.Ref) {
	evicted := slices.DeleteFunc(slices.Clone(used), func(ref entry.Ref) bool { _, size := s.PackOf(ref); return size > 0 })
	if len(evicted) < minPackedEntries {
		return
	}
	n.locked(func() {
		for _, ref := range evicted {
			delete(s.seen, ref)
		}
		s.used = slices.DeleteFunc(slices.Clone(s.used), func(ref entry.Ref) bool { return !s.seen[ref] })
	})
}

// pack packs what is worth it in a store and among the node's copies of it, and finishes what killed agents began.
func (n *Node) pack(s *sharedStore, finished bool) {
	var u usage
	n.locked(func() {
		if u = s.usage; finished || u.isUrgent() {
			s.leftLoose = 0
		}
		s.storeUsed = s.storeUsed && !finished
	})
	if u.user == nil {
		return
	}
	minLoose, all := minPackedEntries, finished || u.isUrgent()
	if len(u.used) < minPackedEntries {
		u.used = nil
	} else if all {
		minLoose = 0
	}
	worthALook := u.isUrgent() || s.WasDue(store.Packing) || (u.storeUsed && (u.used != nil || s.HasDiscarded()))
	if worthALook && !s.guard.Hung() && (finished || time.Now().After(u.heldUntil)) {
		if err := s.unguarded.Pack(u.used, minLoose); errors.Is(err, store.ErrHeld) {
			n.locked(func() { s.heldUntil = time.Now().Add(heldPause) })
		} else if err != nil {
			log.Printf("cannot pack entries in %s: %v", s.Location(), err)
		} else {
			n.forgetEvicted(s, u.used)
		}
	}

	// The node's copies too: a hit from a pack takes one system call, and one from its own file takes ten.
	if !all {
		u.used = nil
	} else if !u.isUrgent() {
		minLoose = minPackedEntries
	}
	if copies := u.user.copies; copies.IsDue(store.Packing) || u.used != nil {
		if err := copies.Pack(u.used, minLoose); err != nil && !errors.Is(err, store.ErrHeld) {
			log.Printf("cannot pack the node's copies: %v", err)
		}
	}
}

// One small read from a busy file server costs about as much as streaming this many bytes.
const smallReadCost = 4 << 20

// copyPack brings an entry's whole pack to the node, once reading its entries one by one has cost as much as that will.
// So a job that needs one entry of a large pack does not pay for the rest.
func (v *View) copyPack(ref entry.Ref, from *Tier) (copied bool) {
	id, size := from.PackOf(ref)
	if size == 0 || size > v.nodeTierLimit()/2 {
		return false
	}
	reads, worth := from.shared.packReads, 2+size/smallReadCost
	var mine bool
	v.node.locked(func() {
		reads[id]++
		if mine = reads[id] == worth; mine {
			reads[id] = math.MinInt64 // nobody else begins a copy meanwhile
		}
	})
	if !mine {
		return false
	}
	// The count starts again, since the copy may be trimmed. After a failure, such as a full disk, it starts lower.
	restart := -10 * worth
	if copied = v.copies.CopyPack(from.Store, id, size) == nil; copied {
		restart = 0
		v.Grew(v.copies, size)
	}
	v.node.locked(func() { reads[id] = restart })
	return copied
}
