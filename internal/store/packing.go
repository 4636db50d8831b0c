package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/jitonce/jitonce/internal/entry"
)

// This file decides what goes into which pack. pack.go moves the bytes.

const (
	// MaxPackedSize is the largest entry that is packed. Packing saves small reads, so a larger one gains nothing.
	MaxPackedSize = 1 << 20
	// FewFiles is how many files a job's entries may be in, and still be left as they are.
	FewFiles = 3

	maxPackSize = 64 << 20
	// One step moves at most this much. Each agent that is cut off halves it, so that the next one gets further,
	// and each step that succeeds doubles it again.
	stepEntries, stepBytes = 1024, 16 << 20
	maxHalvings            = 7
)

// Pack gathers the entries that a job used into few files, in that order, and drops the discarded ones from their
// packs. It does nothing if there is too little to gain. With fewer than minLoose entries outside packs, none of those
// move. If another agent was killed while packing, Pack first finishes that agent's list.
//
// It returns ErrHeld if another agent is packing. It may be killed at any point, and may race with another:
// no file goes until its entries are in a new one, so the worst outcome is an entry that is stored twice.
func (s *Store) Pack(used []entry.Ref, minLoose int) error {
	packs, members, err := s.packs.current()
	if err != nil {
		return err
	}
	needsRepair := len(holdersOf(s.packs.discards(), members))+len(damagedAmong(packs)) > 0
	if !needsRepair && s.listToPack(used, minLoose) == nil && (!s.WasDue(Packing) || !s.IsDue(Packing)) {
		return nil
	}
	task, err := s.Begin(Packing)
	if err != nil {
		return err
	}
	defer task.End()
	if earlier := decodePackList(task.Checkpoint); earlier != nil {
		err = s.packAll(task, earlier)
	}
	s.packs.expire() // another agent may just have finished
	if list := s.listToPack(used, minLoose); list != nil {
		task.Save(list.encode())
		err = errors.Join(err, s.packAll(task, list))
	}
	if needsRepair {
		err = errors.Join(err, s.rewriteWithout(s.packs.discards(), false), s.RemoveDamagedPacks())
	}
	return errors.Join(err, s.removeRepeats(true), s.writeCatalog())
}

// A packList is a job's entries, of which the first few are done: they are in packs, and in no file of their own.
type packList struct {
	refs []entry.Ref
	done int
}

// listToPack returns nil if there is nothing to do.
func (s *Store) listToPack(used []entry.Ref, minLoose int) *packList {
	packed, loose, touched := s.sortOut(used)
	if len(loose) < minLoose || len(loose)+len(touched) <= FewFiles {
		loose = nil
	}
	if loose == nil && mergeable(touched, maxPackSize) == nil {
		return nil
	}
	return &packList{append(packed, loose...), len(packed)}
}

// sortOut tells the entries that are in packs from the others, and returns those packs too.
func (s *Store) sortOut(refs []entry.Ref) (packed, loose []entry.Ref, packs []*pack) {
	touched := map[entry.ID]*pack{}
	for _, ref := range refs {
		if m := s.packs.locate(ref); m != nil {
			packed, touched[m.pack.id] = append(packed, ref), m.pack
		} else {
			loose = append(loose, ref)
		}
	}
	return packed, loose, slices.Collect(maps.Values(touched))
}

// mergeable chooses, among the packs that one job reads, those to make one of. It leaves a pack that is much larger
// than the others together, or each new kernel would have all the old ones written again.
func mergeable(packs []*pack, limit int64) []*pack {
	const alwaysCheap = 1 << 20
	if len(packs) <= FewFiles {
		return nil
	}
	slices.SortFunc(packs, func(a, b *pack) int { return cmp.Compare(a.size(), b.size()) })
	for first := range packs {
		total, end := packs[first].size(), first+1
		for ; end < len(packs) && packs[end].size() <= min(max(4*total, alwaysCheap), limit-total); end++ {
			total += packs[end].size()
		}
		if end-first > 1 {
			return slices.SortedFunc(slices.Values(packs[first:end]), func(a, b *pack) int { return cmp.Compare(a.id, b.id) })
		}
	}
	return nil
}

// packAll moves a list's loose entries in steps, with a checkpoint after each, and then merges the packs.
func (s *Store) packAll(task *Task, list *packList) error {
	for halvings := min(task.Attempt, maxHalvings); list.done < len(list.refs); halvings = max(halvings-1, 0) {
		rest := list.refs[list.done:]
		count, err := s.packStep(rest[:min(len(rest), stepEntries>>halvings)], stepBytes>>halvings)
		if err != nil {
			return err
		}
		if list.done += count; list.done < len(list.refs) {
			task.Save(list.encode())
		}
	}
	merge, err := s.newPacking()
	if err != nil {
		return err
	}
	_, _, touched := s.sortOut(list.refs)
	merge.replaced = mergeable(touched, maxPackSize>>task.Attempt)
	return merge.move()
}

// packStep makes a pack of the first few entries, about room bytes of them, and returns how many it has dealt with.
// A file server's delay would dominate, so it reads each file once, and several at a time.
func (s *Store) packStep(refs []entry.Ref, room int64) (count int, err error) {
	step, err := s.newPacking()
	for ; err == nil && count < len(refs) && room >= 0; count = min(count+atOnce, len(refs)) {
		batch := make([]*looseEntry, min(atOnce, len(refs)-count))
		err = inParallel(len(batch), func(i int) (err error) {
			batch[i], err = s.readLoose(refs[count+i])
			return err
		})
		for _, loose := range batch {
			if loose != nil {
				step.loose, room = append(step.loose, *loose), room-loose.size
			}
		}
	}
	if err != nil {
		return 0, err
	}
	return count, step.move()
}

// A looseEntry is one whose own file is to be replaced.
type looseEntry struct {
	member
	data []byte // nil if it is in a pack already, or is damaged
}

// readLoose returns nil for an entry that has gone, or that should stay as it is.
func (s *Store) readLoose(ref entry.Ref) (*looseEntry, error) {
	loose := &looseEntry{member: member{ref: ref}}
	if s.packs.locate(ref) != nil { // an agent was killed before it could remove the file
		return loose, nil
	}
	info, err := s.backend.Stat(background, entryName(ref))
	if isGone(err) || info.Size > MaxPackedSize {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size)
	err = s.readMember(loose.member, func(r io.Reader, _ int64) error {
		count, err := io.ReadFull(r, data)
		if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			_, err = entry.Verify(bytes.NewReader(data[:count]), info.Size)
		}
		return err
	})
	switch {
	case err == nil || errors.Is(err, entry.ErrNewer):
		loose.data, loose.size, loose.modified = data, info.Size, info.Modified.UnixNano()
	case isGone(err) || errors.Is(err, ErrUntrusted):
		return nil, nil
	case !errors.Is(err, entry.ErrDamaged):
		return nil, err
	}
	return loose, nil
}

func (l *packList) encode() []byte {
	data := binary.LittleEndian.AppendUint64(nil, uint64(l.done))
	for _, ref := range l.refs {
		data = AppendRef(data, ref)
	}
	return data
}

// decodePackList returns nil for anything that encode did not write.
func decodePackList(data []byte) *packList {
	if len(data)%RefSize != 8 {
		return nil
	}
	list := &packList{}
	for ref := range slices.Chunk(data[8:], RefSize) {
		list.refs = append(list.refs, DecodeRef(ref))
	}
	done := binary.LittleEndian.Uint64(data)
	if list.done = int(done); done > uint64(len(list.refs)) {
		return nil
	}
	return list
}
