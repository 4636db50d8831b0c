package tiers

import (
	"maps"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Lookups and puts only note what has to be done. This file does it, while no program waits.

const (
	maxNodeTier = 2 << 30
	// A job that uses fewer entries is served quickly enough from their own files.
	minPackedEntries = 32
	maxNotedUses     = 1 << 16
)

// usage is what this agent's programs have done with one shared store.
type usage struct {
	used      []entry.Ref // in order of first use, which is the order that they are packed in
	seen      map[entry.Ref]bool
	user      *View // of the last program that may write the store
	packDue   bool  // the store itself has been used since the last packing
	added     int64 // bytes since the last upkeep
	packReads map[entry.ID]int64
}

func newUsage() usage { return usage{seen: map[entry.Ref]bool{}, packReads: map[entry.ID]int64{}} }

// chores are what is due on the node.
type chores struct {
	uploads   map[entry.Ref]*View
	scheduled bool  // a goroutine is about to tidy
	grown     int64 // bytes added to the node tier since the last trim
	limit     int64 // what the last program to add any allows
	diskLimit int64 // what the disk allows; 0 until it is known
}

// noteUse notes an entry for the next packing. One that the node already had is no reason to look at the store.
func (v *View) noteUse(ref entry.Ref, inStore bool) {
	if !v.CanWrite(v.Shared) {
		return
	}
	v.node.locked(func() {
		u := &v.Shared.shared.usage
		if !u.seen[ref] && len(u.used) < maxNotedUses {
			u.seen[ref], u.used = true, append(u.used, ref)
		}
		u.user, u.packDue = v, u.packDue || inStore
	})
}

// nodeTierLimit is the most that the node tier may hold.
func (v *View) nodeTierLimit() int64 {
	n := v.node
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.diskLimit == 0 {
		n.diskLimit = maxNodeTier
		if filesystem, err := host.FilesystemOf(n.scratch); err == nil && filesystem.Total > 0 {
			n.diskLimit = min(maxNodeTier, filesystem.Total/10)
		}
	}
	return min(n.diskLimit, v.options.MaxSize)
}

// Grew notes bytes that were added to a tier.
func (v *View) Grew(tier *Tier, size int64) {
	n, limit := v.node, v.nodeTierLimit()
	n.locked(func() {
		if tier.shared != nil {
			tier.shared.user, tier.shared.added = v, tier.shared.added+size
		} else if n.limit, n.grown = limit, n.grown+size; n.mustTrim() {
			n.tidySoon()
		}
	})
}

// mustTrim reports whether the node tier has grown too much to wait for the next Upkeep. It needs the mutex.
func (c *chores) mustTrim() bool { return c.grown > max(c.limit/10, 16<<20) }

func (v *View) uploadLater(ref entry.Ref) {
	v.node.locked(func() {
		if v.node.uploads == nil {
			v.node.uploads = map[entry.Ref]*View{}
		}
		v.node.uploads[ref] = v
		v.node.tidySoon()
	})
}

// tidySoon needs the mutex.
func (n *Node) tidySoon() {
	if !n.scheduled {
		n.scheduled = true
		go n.tidy(false)
	}
}

// tidy uploads what is due, and trims the node tier if it must or, when thorough, if it has grown at all.
func (n *Node) tidy(thorough bool) {
	n.tidying.Lock()
	defer n.tidying.Unlock()
	var due chores
	n.locked(func() {
		due, n.uploads, n.scheduled = n.chores, nil, false
		if n.mustTrim() || thorough {
			n.grown = 0
		}
	})
	for ref, v := range due.uploads {
		v.upload(ref)
	}
	if due.mustTrim() || (thorough && due.grown > 0) {
		store.Trim(n.backends(n.tierFolder(), backend.Node), due.limit)
	}
}

// upload moves an unpublished entry to the store. If that fails, the entry stays for a later job to try again.
func (v *View) upload(ref entry.Ref) {
	e, err := v.Unpublished.Load(ref, v.node.scratch)
	if err != nil {
		return
	}
	defer e.Close()
	if v.Shared.Put(e) != nil {
		return
	}
	v.Grew(v.Shared, e.Size())
	if v.noteUse(ref, true); v.copies.Put(e) == nil {
		_ = v.Unpublished.Discard(ref)
	}
}

// Growth is what this agent has added to a store since its last upkeep.
type Growth struct {
	Store   *store.Store
	Added   int64
	MaxSize int64
	Scratch string
}

// Upkeep uploads, packs and trims, and reports the stores that have grown. It can be killed at any point,
// and a store that hangs can block it for ever.
// finished means that no program is at work. Until then it packs only when there is much to gather.
func (n *Node) Upkeep(finished bool) (grown []Growth) {
	n.tidy(true)
	var stores []*sharedStore
	n.locked(func() { stores = slices.Collect(maps.Values(n.shared)) })
	for _, s := range stores {
		var u usage
		n.locked(func() { u, s.added, s.packDue = s.usage, 0, s.packDue && !finished })
		if u.user == nil || s.guard.Hung() {
			continue
		}
		if s.pack(u, finished); u.added > 0 {
			grown = append(grown, Growth{s.unguarded, u.added, u.user.options.MaxSize, n.scratch})
		}
	}
	return grown
}

func (s *sharedStore) pack(u usage, finished bool) {
	minLoose, job := minPackedEntries, u.user.options.Job
	if len(u.used) < minPackedEntries {
		u.used = nil
	} else if finished {
		minLoose = 0
	}
	if u.packDue && (u.used != nil || s.HasDiscarded()) {
		_ = s.unguarded.Pack(u.used, minLoose, job)
	}
	// The node's copies too: a hit from a pack takes one system call, and one from its own file takes ten.
	if finished && u.used != nil {
		_ = u.user.copies.Pack(u.used, minPackedEntries, job)
	}
}
