package tiers

import (
	"errors"
	"maps"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// Options say how one program uses the stores.
type Options struct {
	config.Settings
	Job     string
	Writes  bool // whether the program's mode and rank let it write the store
	Creates bool // whether it also makes the store if there is none
	Warn    func(cause, text string)
}

// A View is the tiers of one program.
type View struct {
	Shared      *Tier // the store; nil if it cannot be used
	Unpublished *Tier

	node        *Node
	options     Options
	readStores  []*Tier
	copies      *Tier
	writeFailed atomic.Bool // the store is then only read, until the view is renewed
	trouble     trouble
}

// AccessOf says who may write the store that settings name.
func AccessOf(settings config.Settings) backend.Access {
	if settings.GroupStore {
		return backend.Group | vouching(settings)
	}
	return backend.Private | vouching(settings)
}

// ReadAccessOf is AccessOf for the read stores.
func ReadAccessOf(settings config.Settings) backend.Access {
	return backend.Foreign | vouching(settings)
}

func vouching(settings config.Settings) backend.Access {
	if settings.TrustStore {
		return backend.Vouched
	}
	return 0
}

// Open checks a program's stores and reads their marks. It warns of each store that it has to leave out.
func (n *Node) Open(options Options) *View { return n.open(options, firstPause) }

// open is told how long to wait before trying again what fails this time.
func (n *Node) open(options Options, pause time.Duration) *View {
	v := &View{node: n, options: options, trouble: trouble{opened: time.Now(), pause: pause}}
	v.Unpublished = n.localTier("unpublished", options.Store)
	// The stores' locations and epochs name the node's folder of copies, so a new epoch abandons the old copies.
	identity := []string{options.Store}
	open := func(name, location string, access backend.Access, create bool) *Tier {
		shared := n.sharedStore(options.WithPassword(location), access, n.limitFor(location, options.MaxWait))
		tier := &Tier{shared.Store, name, shared, create}
		marks := n.readMarks(shared, options.Job, create, func() error { return v.checkOwner(tier, access) })
		rankZeroWillMakeIt := name == "store" && options.Mode == config.Rank0 && marks.usable()
		if marks.err != nil && !rankZeroWillMakeIt {
			v.WarnOf(tier, "use", marks.err)
		}
		// A read store that is missing has no owner to check yet, and whoever makes it later must not be loaded from.
		if !marks.usable() || (marks.err != nil && name != "store") {
			v.trouble.note(tier, marks.err)
			return nil
		}
		identity = append(identity, location, marks.epoch)
		return tier
	}
	if options.Store == "" {
		options.Warn("no store", "there is no home directory for a store, so kernels are shared on this node only; set JITONCE_STORE")
	} else {
		v.Shared = open("store", options.Store, AccessOf(options.Settings), options.Creates)
	}
	for _, location := range options.ReadStores {
		if tier := open("read store", location, ReadAccessOf(options.Settings), false); tier != nil {
			v.readStores = append(v.readStores, tier)
		}
	}
	v.copies = n.localTier(identity...)
	marks, _ := v.Unpublished.Marks(false) // what was revoked here when the store could not be told
	n.locked(func() { maps.Copy(n.revoked, marks.Revoked) })
	v.resumeChores()
	return v
}

// limitFor returns how long one call to a store may keep a program waiting.
func (n *Node) limitFor(location string, maxWait time.Duration) time.Duration {
	// A busy file server can take many seconds and be healthy. S3 and Valkey answer in a fraction of one.
	if storeurl.Is(location) {
		return n.storeLimit * 4 / 15
	}
	// A user who will not wait long for a compile does not want to wait long for a store either.
	return min(max(maxWait, n.storeLimit/5), n.storeLimit)
}

// checkOwner refuses a read store that has changed hands. Its first owner is noted in the store or, failing that,
// on the node.
func (v *View) checkOwner(tier *Tier, access backend.Access) error {
	if access != backend.Foreign {
		return nil
	}
	if v.Shared != nil {
		if err := v.Shared.CheckOwnerOf(tier.Store, v.CanWrite(v.Shared)); err != nil || v.CanWrite(v.Shared) {
			return err
		}
	}
	return v.Unpublished.CheckOwnerOf(tier.Store, true)
}

// CanWrite reports whether the program may write a tier, and has not failed to.
func (v *View) CanWrite(tier *Tier) bool {
	return tier != nil && tier.writable && (tier != v.Shared || (!v.writeFailed.Load() && !tier.shared.guard.Hung()))
}

// WriteFailed warns of a failed write. If it was the store's, the node tier takes the program's later writes.
func (v *View) WriteFailed(tier *Tier, err error) {
	// The guard knows when a hang is over, and a server that finds one entry too large takes the next.
	if tier == v.Shared && !errors.Is(err, guard.ErrHung) && (!tier.IsRemote() || !errors.Is(err, syscall.EFBIG)) {
		v.writeFailed.Store(true)
		v.trouble.note(tier, err)
	}
	v.WarnOf(tier, "write", err)
}

// JournalStore returns the store if the program's journal belongs there, and otherwise nil.
func (v *View) JournalStore() *store.Store {
	if !v.CanWrite(v.Shared) {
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
		kept := v.put(v.Unpublished, e)
		if kept && v.options.Creates {
			v.node.strand(v.options, e.Ref)
		}
		return kept
	}
	v.noteUse(e, v.Shared)
	v.noteStored()
	v.put(v.copies, e)
	return true
}

// Revoke retires one compile: on this node at once, and on other nodes from their next job on.
// It returns false if the store could not be told. Later jobs on this node then still know.
func (v *View) Revoke(ref entry.Ref) (everywhere bool) {
	v.node.locked(func() { v.node.revoked[ref] = true })
	_, _ = v.copies.Discard(ref), v.Unpublished.Discard(ref) // first, which makes room on a full disk
	if v.Shared != nil && v.options.Writes {
		everywhere = v.revokeInStore(ref) == nil
		_ = v.Shared.Discard(ref)
	}
	if !everywhere || v.readStores != nil { // a read store can still be loaded from while the store's marks are out of reach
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
