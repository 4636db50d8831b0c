package cache

import (
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	// A job that uses fewer entries is served quickly enough from their own files.
	minPackedEntries = 32
	// One small read from a busy file server costs about as much as streaming this many bytes.
	smallReadCost = 4 << 20
	maxTracked    = 1 << 16
)

// usage is what this agent's programs have used of one store.
type usage struct {
	mutex     sync.Mutex
	refs      []entry.Ref // in order of first use
	seen      map[entry.Ref]bool
	job       string     // of the last program that may write the store
	copies    *store.Dir // that program's part of the node tier
	unsettled bool       // the store has been used since the last packing
	packReads map[entry.ID]int64
}

// used notes an entry for the next packing. One that the node already had is no reason to look at the store.
func (cl *Session) used(ref entry.Ref, inStore bool) {
	if !cl.canPublish() {
		return
	}
	u := &cl.own.usage
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if !u.seen[ref] && len(u.refs) < maxTracked {
		u.seen[ref], u.refs = true, append(u.refs, ref)
	}
	u.job, u.copies, u.unsettled = cl.Labels.Job, cl.copies.dir, u.unsettled || inStore
}

// pack gathers what was used into few files. While programs run, it waits until there is much to gather.
func (r *remote) pack(finished bool) {
	u := &r.usage
	u.mutex.Lock()
	refs, job, copies, due := u.refs, u.job, u.copies, u.unsettled
	u.unsettled = due && !finished
	u.mutex.Unlock()
	minLoose := minPackedEntries
	if len(refs) < minPackedEntries {
		refs = nil
	} else if finished {
		minLoose = 0
	}
	if due && (refs != nil || r.dir.HasDiscarded()) {
		packIn(r.dir, refs, minLoose, job)
	}
	// The node's copies too: a hit from a pack takes one system call, and one from its own file takes ten.
	if finished && refs != nil {
		packIn(copies, refs, minPackedEntries, job)
	}
}

func packIn(dir *store.Dir, refs []entry.Ref, minLoose int, job string) {
	if plan, _ := dir.PlanPacking(refs, minLoose); plan == nil {
		return
	}
	// One agent packs for the job. If it is killed, a later job has a lease of its own.
	lease, err := dir.Claim(entry.Key{Runtime: "pack", Parts: map[string]string{"job": job}}.Digest(), 0, "")
	if err != nil {
		return
	}
	defer func() { _ = lease.Release() }()
	if plan, _ := dir.PlanPacking(refs, minLoose); plan != nil { // another may just have finished
		_ = plan.Run()
	}
}

// copyPack brings an entry's whole pack to the node, once reading its entries one by one has cost as much.
func (cl *Session) copyPack(ref entry.Ref, from *place) (copied bool) {
	r := from.remote
	type located struct {
		id   entry.ID
		size int64
	}
	pack, _ := within(r, from.limit, func() (found located, _ error) {
		found.id, found.size, _ = r.dir.PackOf(ref)
		return found, nil
	})
	if pack.size == 0 || pack.size > cl.cache.limitOfTier(cl.Settings.MaxSize)/2 {
		return false
	}
	r.usage.mutex.Lock()
	r.usage.packReads[pack.id]++
	due := r.usage.packReads[pack.id] == 2+pack.size/smallReadCost
	r.usage.mutex.Unlock()
	if !due {
		return false
	}
	tier := cl.copies.dir
	_, err := within(r, from.limitFor(pack.size), func() (struct{}, error) { return struct{}{}, tier.CopyPack(r.dir, pack.id, pack.size) })
	if err == nil {
		cl.cache.tierHasGrown(pack.size, cl.Settings.MaxSize)
	}
	return err == nil
}
