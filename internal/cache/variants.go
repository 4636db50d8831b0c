package cache

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/cache/flight"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
)

// A kernel that closes over fresh data has a new key in every run, so its entries would fill the store and never be
// loaded. An adapter therefore names the family of a kernel that the program did not ask to have cached: all the keys
// that differ from it only in data. Those are the family's variants. A small record in the store lists the latest.
const (
	trustedJobs    = 4 // after so many jobs have each added variants, a variant is kept only when it is asked for again
	variantsPerJob = 256
	bytesPerJob    = 32 << 20

	keptLines  = 2 * trustedJobs * variantsPerJob
	askedLines = 512
)

// Why a variant is not kept. These go into the journal.
const (
	reasonAlwaysNew = "its data has been new in every run; it will be stored when the same is asked for again"
	reasonTooMany   = "this job has stored many variants of it that differ only in their data"
)

// A variant is one line of a family's record. Hashes stand for the job and the key.
type variant struct {
	job, key uint64
	bytes    int64 // 0 if the job asked for it, but it was not kept
}

type variants []variant

// parseVariants skips the lines that it cannot read.
func parseVariants(record []byte) (list variants) {
	for line := range bytes.Lines(record) {
		var v variant
		if _, err := fmt.Sscanf(string(line), "%x %x %d\n", &v.job, &v.key, &v.bytes); err == nil && v.bytes >= 0 {
			list = append(list, v)
		}
	}
	return list
}

// record leaves out the oldest lines of each kind, so that a job that asks for many variants erases no kept ones.
func (list variants) record() []byte {
	var lines [][]byte
	room := map[bool]int{true: keptLines, false: askedLines}
	for _, v := range slices.Backward(list) {
		if room[v.bytes > 0]--; room[v.bytes > 0] >= 0 {
			lines = append(lines, fmt.Appendf(nil, "%x %x %d\n", v.job, v.key, v.bytes))
		}
	}
	slices.Reverse(lines)
	return bytes.Join(lines, nil)
}

// admit decides about a variant that is not in the store. It returns why not to keep it, if there is a reason,
// and whether it is new data for a kernel that another job has already compiled.
func (list variants) admit(next variant) (notKept string, newData bool) {
	otherJobs, askedBefore := map[uint64]bool{}, false
	count, size := 0, int64(0)
	for _, v := range list {
		switch {
		case v.key == next.key && v.bytes > 0: // it has since been evicted or revoked
			return "", false
		case v.bytes == 0:
			askedBefore = askedBefore || v.key == next.key
		case v.job == next.job:
			count, size = count+1, size+v.bytes
		default:
			otherJobs[v.job] = true
		}
	}
	switch {
	case count >= variantsPerJob || size >= bytesPerJob:
		notKept = reasonTooMany
	case len(otherJobs) >= trustedJobs && !askedBefore:
		notKept = reasonAlwaysNew
	}
	return notKept, len(otherJobs) > 0
}

// admitVariant settles whether a compile that has a family is to be kept. If not, nobody waits for it:
// the next process that wants the same key takes over, and finds in the record that it is the second to ask.
func (t *Ticket) admitVariant() {
	if t.Family == "" || t.Entry != nil || t.unstorable || t.session.Settings.Mode == config.Recache {
		return
	}
	t.notKept, t.newData = parseVariants(t.session.tiers().ReadRecord(t.familyDigest())).admit(t.variant(0))
	if t.notKept != "" {
		t.Keep = false
		t.noteVariant(0)
		t.flight.End(flight.Orphaned)
	}
	if t.newData && t.Reason == reasonDied { // to another node, that handover looks like a death
		t.Reason = ""
	}
}

// noteVariant adds this ticket's key to its family's record. Peers that do so at once may lose each other's lines,
// which at worst keeps a few more variants or keeps one a job later.
func (t *Ticket) noteVariant(size int64) {
	if t.Family == "" {
		return
	}
	view, next := t.session.tiers(), t.variant(size)
	list := parseVariants(view.ReadRecord(t.familyDigest()))
	if !slices.ContainsFunc(list, func(v variant) bool { return v.key == next.key && (v.bytes > 0 || size == 0) }) {
		view.WriteRecord(t.familyDigest(), append(list, next).record())
	}
}

func (t *Ticket) variant(size int64) variant {
	return variant{xxhash.Sum64String(t.session.Labels.Job), xxhash.Sum64String(t.digest.String()), size}
}

func (t *Ticket) familyDigest() entry.Digest {
	parts := map[string]string{"family": t.Family}
	for _, name := range []string{entry.PartFlavour, entry.PartSalt} {
		parts[name] = t.Key.Parts[name]
	}
	return entry.Key{Runtime: t.Key.Runtime, Parts: parts}.Digest()
}
