package tiers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync/atomic"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// Options say how one program uses the stores.
type Options struct {
	config.Settings
	Job     string
	Writes  bool // whether the program's mode and rank let it write the store
	Creates bool // whether it also makes the store if there is none
	Warn    func(text string)
}

// A View is the tiers of one program.
type View struct {
	Shared      *Tier // the store; nil if it cannot be used
	Unpublished *Tier

	node        *Node
	options     Options
	readStores  []*Tier
	copies      *Tier
	writeFailed atomic.Bool // the store is then only read for the rest of this session
}

// AccessOf says who may write the store that settings name.
func AccessOf(settings config.Settings) backend.Access {
	if settings.GroupStore {
		return backend.Group
	}
	return backend.Private
}

// Open checks a program's stores and reads their marks. It warns of each store that it has to leave out.
func (n *Node) Open(options Options) *View {
	v := &View{node: n, options: options}
	// The stores' locations and epochs name the node's folder of copies, so a new epoch abandons the old copies.
	identity := []string{options.Store}
	open := func(name, location string, access backend.Access, create bool) *Tier {
		shared := n.sharedStore(location, access)
		// A user who will not wait long for a compile does not want to wait long for a store either.
		shared.guard.SetLimit(min(max(options.MaxWait, n.storeLimit/5), n.storeLimit))
		tier, marks := &Tier{shared.Store, name, shared, create}, n.readMarks(shared, options.Job, create)
		rankZeroWillMakeIt := access != backend.Foreign && options.Mode == config.Rank0 && marks.usable()
		if marks.err != nil && !rankZeroWillMakeIt {
			v.WarnOf(tier, "use", marks.err)
		}
		if !marks.usable() {
			return nil
		}
		identity = append(identity, location, marks.epoch)
		return tier
	}
	if options.Store == "" {
		options.Warn("there is no home directory for a store, so kernels are shared on this node only; set JITONCE_STORE")
	} else {
		v.Shared = open("store", options.Store, AccessOf(options.Settings), options.Creates)
	}
	for _, location := range options.ReadStores {
		if tier := open("read store", location, backend.Foreign, false); tier != nil {
			v.readStores = append(v.readStores, tier)
		}
	}
	v.copies, v.Unpublished = n.localTier(identity...), n.localTier("unpublished", options.Store)
	marks, _ := v.Unpublished.Marks(false) // what was revoked here when the store could not be told
	n.locked(func() { maps.Copy(n.revoked, marks.Revoked) })
	return v
}

// WarnOf tells the user what the failure to do something at a tier costs, and what to do about it.
func (v *View) WarnOf(tier *Tier, verb string, err error) {
	if tier.shared == nil {
		v.options.Warn(fmt.Sprintf("cannot %s the node tier in %s (%v); set JITONCE_LOCAL to a directory with room", verb, v.node.scratch, err))
		return
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	next := "Run `jitonce doctor`, or set JITONCE_STORE"
	if tier.name != "store" {
		next = "Check JITONCE_READ_STORES"
	}
	v.options.Warn(fmt.Sprintf("cannot %s the %s %s (%v), so some kernels are compiled again. %s", verb, tier.name, tier.Location(), err, next))
}

// CanWrite reports whether the program may write a tier, and has not failed to.
func (v *View) CanWrite(tier *Tier) bool {
	return tier != nil && tier.writable && (tier != v.Shared || !v.writeFailed.Load())
}

// WriteFailed warns of a failed write. If it was the store's, the node tier takes the program's later writes.
func (v *View) WriteFailed(tier *Tier, err error) {
	if tier == v.Shared {
		v.writeFailed.Store(true)
	}
	v.WarnOf(tier, "write", err)
}

// JournalStore returns the store if the program's journal belongs there, and otherwise nil.
func (v *View) JournalStore() *store.Store {
	if !v.CanWrite(v.Shared) || v.Shared.shared.guard.Hung() {
		return nil
	}
	return v.Shared.shared.unguarded
}

// put writes an entry to a tier, and reports whether that worked.
func (v *View) put(tier *Tier, e *entry.Entry) bool {
	if !v.CanWrite(tier) {
		return false
	}
	if err := tier.Put(e); err != nil {
		v.WriteFailed(tier, err)
		return false
	}
	v.Grew(tier, e.Size())
	return true
}

// Publish stores a new compile in the store and among the node's copies, or else among its unpublished entries.
// It reports whether any of those took it.
func (v *View) Publish(e *entry.Entry) bool {
	if !v.put(v.Shared, e) {
		return v.put(v.Unpublished, e)
	}
	v.noteUse(e.Ref, true)
	v.put(v.copies, e)
	return true
}

// Revoke retires one compile: on this node at once, and on other nodes from their next job on.
// It returns false if the store could not be told. Later jobs on this node then still know.
func (v *View) Revoke(ref entry.Ref) (everywhere bool) {
	v.node.locked(func() { v.node.revoked[ref] = true })
	_, _ = v.copies.Discard(ref), v.Unpublished.Discard(ref) // first, which makes room on a full disk
	if v.Shared != nil && v.options.Writes {
		everywhere = v.Shared.Revoke(ref) == nil
		_ = v.Shared.Discard(ref)
	}
	if !everywhere {
		_ = v.Unpublished.Revoke(ref)
	}
	return everywhere
}

// hintTier is where the program keeps its hints.
func (v *View) hintTier() *Tier {
	if v.CanWrite(v.Shared) {
		return v.Shared
	}
	return v.Unpublished
}

// writeHint falls back to the node in silence, since a lost hint only costs time.
func (v *View) writeHint(write func(*Tier) error) {
	for _, tier := range []*Tier{v.Shared, v.Unpublished} {
		if v.CanWrite(tier) && write(tier) == nil {
			v.Grew(tier, store.HintSize)
			return
		}
	}
}

// MarkUnstorable tells later ranks and jobs not to wait for a compile of this key.
func (v *View) MarkUnstorable(key entry.Digest) {
	v.writeHint(func(tier *Tier) error { return tier.MarkUnstorable(key) })
}

// UnmarkUnstorable undoes MarkUnstorable.
func (v *View) UnmarkUnstorable(key entry.Digest) {
	_, _ = v.hintTier().UnmarkUnstorable(key), v.Unpublished.UnmarkUnstorable(key)
}

// ReadRecord returns what WriteRecord last wrote for a digest, if anything. It may be damaged.
func (v *View) ReadRecord(digest entry.Digest) []byte { return v.hintTier().ReadRecord(digest) }

// WriteRecord keeps a few kilobytes for later jobs, until gc or rm drops them.
func (v *View) WriteRecord(digest entry.Digest, data []byte) {
	v.writeHint(func(tier *Tier) error { return tier.WriteRecord(digest, data) })
}
