package tiers

import (
	"errors"
	"log"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Lookups and puts only note what has to be done. This file and packing.go do it, while no program waits.
//
// Nobody knows the size of a store or of the node tier without listing it, and a count would die with its agent.
// So each write makes a trim due by chance, in proportion to its size. However short the agents' lives, the cluster
// then lists a store once for each hundredth of its cap that it adds, and a node its tier once for each twentieth.

const maxNodeTier = 2 << 30

// usage is what this agent's programs have done with one shared store.
type usage struct {
	packNotes
	user     *View // of the last program that may write the store
	outgrown bool  // a collection has fallen due, and the store does not say so yet
}

func newUsage() usage {
	return usage{packNotes: packNotes{seen: map[entry.Ref]bool{}, packReads: map[entry.ID]int64{}}}
}

// chores are what is due on the node.
type chores struct {
	firstOwnID                                 entry.ID // entries with lower ids are from before this agent
	upkeepWanted, trimWanted, collectionWanted chan struct{}

	uploads   map[entry.Ref]*View
	uploading bool  // a goroutine is at the uploads
	trimDue   bool  // a trim has fallen due, and the tier does not say so yet
	limit     int64 // what the last program allows the node tier; 0 until there has been one
	diskLimit int64 // what the disk allows; 0 until it is known
}

func newChores() chores {
	return chores{
		firstOwnID:   entry.ID(time.Now().Unix()) << 32,
		upkeepWanted: make(chan struct{}, 1), trimWanted: make(chan struct{}, 1), collectionWanted: make(chan struct{}, 1),
	}
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// UpkeepWanted delivers a value when Upkeep should not wait for a pause in the requests.
func (n *Node) UpkeepWanted() <-chan struct{} { return n.upkeepWanted }

// TrimWanted delivers a value when Trim may have something to do.
func (n *Node) TrimWanted() <-chan struct{} { return n.trimWanted }

// CollectionWanted delivers a value when Collections has something.
func (n *Node) CollectionWanted() <-chan struct{} { return n.collectionWanted }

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

// resumeChores lets the upkeep go on with what killed agents have left. It does not wait for the program's first
// write, which may be the last thing that the program does.
func (v *View) resumeChores() {
	n, limit := v.node, v.nodeTierLimit()
	n.locked(func() {
		if n.limit == 0 {
			notify(n.trimWanted)
		}
		n.limit = max(limit, 1)
	})
	if v.CanWrite(v.Shared) {
		v.mayCollect(0)
	}
}

// Grew notes bytes that were added to a tier.
func (v *View) Grew(tier *Tier, size int64) {
	if tier.shared != nil {
		// Journals and hints have bounds of their own, which a large cap does not raise.
		const smallBytesPerCollection = 32 << 20
		chance := 100 * float64(size) / float64(max(v.options.MaxSize, 1))
		if size <= store.HintSize {
			chance = max(chance, float64(size)/smallBytesPerCollection)
		}
		v.mayCollect(chance)
		return
	}
	const writesPerTrim = 2000 // at most, so that leftovers go from a tier that is far from full
	n := v.node
	n.locked(func() {
		if rand.Float64() < 20*float64(max(size, store.HintSize))/float64(n.limit)+1.0/writesPerTrim {
			n.trimDue = true
			notify(n.trimWanted)
		}
	})
}

// mayCollect makes a collection of the store due with some chance, and notices the chores that were due already.
func (v *View) mayCollect(chance float64) {
	const agentsPerCollection = 1000 // each leaves a journal, and their number is bounded however small they are
	n, s := v.node, v.Shared.shared
	n.locked(func() {
		if s.user == nil {
			chance += 1.0 / agentsPerCollection
			notify(n.upkeepWanted)
		}
		s.user, s.outgrown = v, s.outgrown || rand.Float64() < chance
		if s.outgrown || s.WasDue(store.Collecting) {
			notify(n.collectionWanted)
		}
	})
}

// revokeInStore writes an entry's revocation. gc drops that once the entry and its copies have gone,
// so it is pinned first if a read store has the entry, or might.
func (v *View) revokeInStore(ref entry.Ref) error {
	const revocationsPerCollection = 500
	if slices.ContainsFunc(v.readStores, func(tier *Tier) bool { return tier.MayHave(ref) }) {
		if err := v.Shared.Pin(ref); err != nil {
			return err
		}
	}
	v.mayCollect(1.0 / revocationsPerCollection)
	return v.Shared.Revoke(ref)
}

func (v *View) uploadLater(ref entry.Ref) {
	n := v.node
	n.locked(func() {
		if n.uploads == nil {
			n.uploads = map[entry.Ref]*View{}
		}
		if n.uploads[ref] = v; !n.uploading {
			n.uploading = true
			go n.uploadAll()
		}
	})
}

func (n *Node) uploadAll() {
	n.uploader <- struct{}{}
	defer func() { <-n.uploader }()
	var due map[entry.Ref]*View
	n.locked(func() { due, n.uploads, n.uploading = n.uploads, nil, false })
	failing := map[*sharedStore]bool{}
	for ref, v := range due {
		if s := v.Shared.shared; failing[s] || s.guard.Hung() || !v.upload(ref) {
			failing[s] = true
			n.strand(v.options, ref)
		}
	}
}

// upload moves an unpublished entry to the store. It is false if that failed, and is worth another try.
func (v *View) upload(ref entry.Ref) (settled bool) {
	e, err := v.Unpublished.Load(ref, v.node.scratch)
	if err != nil {
		return true
	}
	defer e.Close()
	if err := v.Shared.shared.unguarded.Put(e); err != nil {
		if errors.Is(err, syscall.EFBIG) {
			return true
		}
		v.node.locked(func() { v.node.uploadFailed[v.options.Store] = true }) // or each request would start another try
		return false
	}
	v.Grew(v.Shared, e.Size())
	if v.noteUse(e, v.Shared); v.copies.Put(e) == nil {
		_ = v.Unpublished.Discard(ref)
	}
	return true
}

// Trim keeps the node tier within its limit, if that is due. It touches no shared store.
func (n *Node) Trim() {
	var due bool
	var limit int64
	n.locked(func() { due, limit, n.trimDue = n.trimDue, n.limit, false })
	tier := store.NewNodeTier(n.backends(n.tierFolder(), backend.Node))
	if due {
		_ = tier.RequestTrim()
	} else if limit == 0 || !tier.TrimIsDue() {
		return
	}
	if err := tier.Trim(limit); err != nil && !errors.Is(err, store.ErrHeld) {
		log.Printf("cannot trim the node tier: %v", err)
	}
}

func (n *Node) sharedStores() (stores []*sharedStore) {
	n.locked(func() { stores = slices.Collect(maps.Values(n.shared)) })
	return stores
}

// Upkeep uploads and packs. It can be killed at any point, and a store that hangs can block it for ever.
// finished means that no program is at work. Until then it packs only when there is much to gather.
func (n *Node) Upkeep(finished bool) {
	if finished {
		n.queueStranded()
	}
	n.uploadAll()
	for _, s := range n.sharedStores() {
		n.pack(s, finished)
	}
}

// A Collection is a store that gc should see to.
type Collection struct {
	Store    *store.Store
	Settings config.Settings // of the last program that wrote to it
	Unasked  bool            // it fell due here, so the store does not say so yet
}

// Collections returns the stores whose collection has fallen due, or was due when they were last seen.
func (n *Node) Collections() (due []Collection) {
	for _, s := range n.sharedStores() {
		n.locked(func() {
			if s.collectionIsDue() {
				due, s.outgrown = append(due, Collection{s.unguarded, s.user.options.Settings, s.outgrown}), false
			}
		})
	}
	return due
}

// CollectionIsDue reports whether Collections would return any.
func (n *Node) CollectionIsDue() (due bool) {
	stores := n.sharedStores()
	n.locked(func() { due = slices.ContainsFunc(stores, (*sharedStore).collectionIsDue) })
	return due
}

// collectionIsDue needs the node's mutex.
func (s *sharedStore) collectionIsDue() bool {
	return s.user != nil && !s.guard.Hung() && (s.outgrown || s.WasDue(store.Collecting))
}
