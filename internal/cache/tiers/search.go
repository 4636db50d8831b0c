package tiers

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

// A Result is what a Search has found so far.
type Result struct {
	Entry  *entry.Entry // nil if there is none to load
	Source string       // the name of the tier that had it
	Reason string       // why there is none, unless the key is simply absent
}

// A Search looks for one key. Its methods report whether they have loaded an entry into its Result.
type Search struct {
	view     *View
	key      entry.Digest
	result   *Result
	accepts  func(*entry.Entry) bool
	outdated []entry.Ref
}

// Search begins to look for a key. accepts is false for the entries that mode recache must replace.
func (v *View) Search(key entry.Digest, result *Result, accepts func(*entry.Entry) bool) *Search {
	return &Search{view: v, key: key, result: result, accepts: accepts}
}

// Outdated lists the entries that the search did not accept.
func (s *Search) Outdated() []entry.Ref { return s.outdated }

// OnNode looks in the node tier.
func (s *Search) OnNode() bool { return s.in(s.view.copies) || s.in(s.view.Unpublished) }

// InStores looks in the read stores and the store.
func (s *Search) InStores() bool { return s.BeforeListing() || s.listing(s.view.Shared) }

// BeforeListing is InStores without its last step, the listing in the store, which package lease takes by itself.
// The packs of all the stores come first, since their indexes are in memory.
func (s *Search) BeforeListing() bool {
	v := s.view
	return slices.ContainsFunc(v.readStores, s.inPacks) || s.inPacks(v.Shared) || slices.ContainsFunc(v.readStores, s.listing)
}

func (s *Search) in(tier *Tier) bool { return s.inPacks(tier) || s.listing(tier) }

func (s *Search) inPacks(tier *Tier) bool {
	return tier != nil && s.Load(tier, tier.LookupPacked(s.key))
}

func (s *Search) listing(tier *Tier) bool {
	if tier == nil {
		return false
	}
	state, err := tier.Lookup(s.key)
	if err != nil {
		s.view.WarnOf(tier, "read", err)
	}
	return s.Load(tier, state.Entries)
}

// Load loads the first of a tier's entries that is sound, accepted and not revoked.
func (s *Search) Load(tier *Tier, refs []entry.Ref) bool {
	for _, ref := range refs {
		if s.view.node.isRevoked(ref) {
			s.result.Reason = "the entry was set aside"
			continue
		}
		if slices.Contains(s.outdated, ref) {
			continue
		}
		switch e, err := s.view.node.load(tier, ref); {
		case errors.Is(err, fs.ErrNotExist): // it was evicted since the listing
		case err != nil:
			s.cannotLoad(tier, ref, err)
		case !s.accepts(e):
			s.outdated, s.result.Reason = append(s.outdated, ref), "the mode is recache"
			e.Close()
		default:
			s.result.Entry, s.result.Source = e, tier.name
			s.view.replicate(e, tier)
			return true
		}
	}
	return false
}

// load reads an entry from a tier, unless another of the node's programs is using it at this moment.
func (n *Node) load(tier *Tier, ref entry.Ref) (*entry.Entry, error) {
	return n.loaded.Load(ref, func() (*entry.Entry, error) {
		if tier.shared != nil {
			select {
			case tier.shared.loads <- struct{}{}:
				defer func() { <-tier.shared.loads }()
			case <-time.After(n.storeLimit / 5): // the store is slow, and its guard bounds the rest of the wait
			}
		}
		return tier.Load(ref, n.scratch)
	})
}

// cannotLoad discards a file only if the file is at fault. Any other error may be this node's own, such as a full disk.
// Damage that can be mended needs no warning, since the compile that follows replaces the entry.
func (s *Search) cannotLoad(tier *Tier, ref entry.Ref, err error) {
	s.result.Reason = err.Error()
	damaged := errors.Is(err, entry.ErrDamaged)
	if tier.writable && (damaged || errors.Is(err, store.ErrUntrusted)) {
		_ = tier.Discard(ref)
	}
	if !damaged || !tier.writable {
		s.view.WarnOf(tier, "load an entry from", err)
	}
}

// replicate gives the node a copy of what a store had, which is where the node's other processes look.
// An unpublished entry goes the other way, but in the background.
func (v *View) replicate(e *entry.Entry, from *Tier) {
	if from == v.Shared || from == v.copies {
		v.noteUse(e, from)
	}
	if from.shared != nil && !v.copyPack(e.Ref, from) {
		v.put(v.copies, e)
	} else if from == v.Unpublished && v.CanWrite(v.Shared) {
		v.uploadLater(e.Ref)
	}
}
