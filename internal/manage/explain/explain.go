// Package explain says why a job compiled each kernel.
package explain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
)

// A Cause is the kind of reason for a compile.
type Cause string

// The causes.
const (
	New        Cause = "new"        // nothing of its name was known
	Changed    Cause = "changed"    // its inputs differ from those of the nearest entry
	Evicted    Cause = "evicted"    // it was stored, and has gone
	Unusable   Cause = "unusable"   // its entry was damaged, set aside or ignored
	Unshared   Cause = "unshared"   // a peer compiled it too, and could not pass it on
	Uncachable Cause = "uncachable" // it cannot be stored
)

// A Miss is all of a job's compiles of one key.
type Miss struct {
	Runtime   string   `json:"runtime"`
	Name      string   `json:"name"`
	Signature string   `json:"signature,omitempty"`
	Key       string   `json:"key,omitempty"`
	Compiles  int      `json:"compiles"`
	Seconds   float64  `json:"seconds"`
	Cause     Cause    `json:"cause"`
	Why       []string `json:"why"`
	Changes   []Change `json:"changes,omitempty"`

	events   []journal.Event   // the earliest is first; the others lose their parts, to save memory
	notes    map[string]string // of the entry that it stored
	earlier  journal.Event     // the last event about its key before the compile
	stored   []string          // the ids of its key's entries, as they are now
	nearest  *neighbour
	distance int
}

// An Answer is about one job.
type Answer struct {
	Job    string  `json:"job"`
	Hits   int     `json:"hits"`
	Misses []*Miss `json:"kernels"`
}

type kernel struct{ runtime, name string }

// Job explains a job's compiles of the kernels that fit a pattern, or of all if that is empty.
func Job(job, pattern string, journals *journal.History, stores []*inventory.Inventory) (*Answer, error) {
	answer, err := gather(job, pattern, journals)
	if err != nil || len(answer.Misses) == 0 {
		return answer, err
	}
	named := map[kernel][]*Miss{}
	keyed := map[string]*Miss{}
	for _, miss := range answer.Misses {
		if miss.Key != "" {
			name := kernel{miss.Runtime, miss.Name}
			named[name], keyed[miss.Key] = append(named[name], miss), miss
		}
	}
	stored := map[string]bool{}
	for _, other := range readStores(stores, named, keyed) {
		stored[other.key] = true
		for _, miss := range named[other.kernel] {
			miss.consider(other)
		}
	}
	err = journals.Each(journal.Scope{}, func(event journal.Event) {
		if miss := keyed[event.Key]; miss != nil && miss.follows(event.Time) && event.Time.After(miss.earlier.Time) {
			miss.earlier = event
		}
		// Journals also remember the inputs of entries that have gone, and of those that no store ever had.
		if name := (kernel{event.Runtime, event.Name}); event.Kind == journal.Compile && event.Entry != "" && !stored[event.Key] {
			for _, miss := range named[name] {
				miss.consider(&neighbour{name, event.Key, event.Time, event.Parts, nil})
			}
		}
	})
	for _, miss := range answer.Misses {
		miss.conclude()
	}
	return answer, err
}

// gather groups a job's compiles by key, and its bypasses by reason.
func gather(job, pattern string, journals *journal.History) (*Answer, error) {
	type identity struct {
		kernel
		key, reason string
	}
	answer, misses := &Answer{Job: job}, map[identity]*Miss{}
	err := journals.Each(journal.Scope{Job: job}, func(event journal.Event) {
		if !journal.IsKernel(event) || (pattern != "" && !inventory.MatchName(pattern, event.Name)) {
			return
		}
		if event.Kind == journal.Hit {
			answer.Hits += 1 + event.Repeats
			return
		}
		id := identity{kernel{event.Runtime, event.Name}, event.Key, ""}
		if event.Kind == journal.Bypass {
			id.key, id.reason = "", event.Reason
		}
		if misses[id] == nil {
			misses[id] = &Miss{Runtime: event.Runtime, Name: event.Name, Signature: journal.Signature(event.Parts), Key: id.key}
		}
		misses[id].add(event)
	})
	answer.Misses = slices.AppendSeq([]*Miss{}, maps.Values(misses))
	slices.SortFunc(answer.Misses, func(a, b *Miss) int {
		return cmp.Or(a.events[0].Time.Compare(b.events[0].Time), cmp.Compare(a.Key, b.Key))
	})
	return answer, err
}

func (m *Miss) add(event journal.Event) {
	m.Compiles++
	m.Seconds += event.Seconds
	if len(m.events) > 0 && event.Time.Before(m.events[0].Time) {
		m.events[0], event = event, m.events[0]
	}
	if len(m.events) > 0 {
		event.Parts = nil
	}
	m.events = append(m.events, event)
}

// follows reports whether the first compile came after t.
func (m *Miss) follows(t time.Time) bool { return t.Before(m.events[0].Time) }

// readStores returns the stored entries that share a name with a miss, and tells the misses of those with their keys.
func readStores(stores []*inventory.Inventory, named map[kernel][]*Miss, keyed map[string]*Miss) (found []*neighbour) {
	for _, all := range stores {
		all.Describe(entry.ReadMeta, func(item inventory.Item, meta inventory.Description) bool {
			key, id, name := item.Key.String(), item.ID.String(), kernel{meta.Runtime, meta.Name}
			if miss := keyed[key]; miss != nil {
				miss.stored = append(miss.stored, id)
				if miss.events[0].Entry == id {
					miss.notes = meta.Notes
				}
			}
			if named[name] != nil {
				found = append(found, &neighbour{name, key, meta.Created, meta.Parts, meta.Notes})
			}
			return true
		})
	}
	return found
}

// conclude chooses the cause. What the job itself recorded comes before what can only be inferred.
func (m *Miss) conclude() {
	first := m.events[0]
	switch {
	case first.Kind == journal.Bypass:
		m.because(Uncachable, "cannot be cached: "+first.Reason)
		return
	case first.NotKept != "" && len(m.stored) == 0 && !slices.ContainsFunc(m.events, func(e journal.Event) bool { return e.Entry != "" }):
		m.because(Uncachable, "not stored: "+first.NotKept)
		return
	case m.earlier.Kind == journal.Revoked:
		m.because(Unusable, "its entry was set aside: "+m.earlier.Reason)
	case first.Reason != "" && first.Waited > 0:
		m.because(Unshared, first.Reason)
	case first.Reason != "":
		m.because(Unusable, first.Reason)
	case m.earlier.Entry != "":
		m.because(m.whereItWent())
	case m.nearest != nil:
		m.Cause, m.Changes = Changed, m.changesFrom(m.nearest)
		m.Why = phrases(m.Changes)
	default:
		m.because(New, "first compile: no entry has its name")
	}
	for _, repeat := range m.events[1:] {
		if why := "compiled again: " + whyAgain(repeat); !slices.Contains(m.Why, why) {
			m.Why = append(m.Why, why)
		}
	}
}

func (m *Miss) because(cause Cause, why string) { m.Cause, m.Why = cause, []string{why} }

// whereItWent explains the compile of a key that an earlier job had an entry for.
func (m *Miss) whereItWent() (Cause, string) {
	switch earlier := m.earlier; {
	case slices.Contains(m.stored, earlier.Entry):
		return Unshared, "job " + earlier.Job + " stored it too, but too late or out of this job's reach"
	case earlier.Kind == journal.Compile && earlier.Mode == string(config.ReadOnly):
		return Unshared, "job " + earlier.Job + " compiled it in mode readonly, which keeps it on that node only"
	case earlier.Source == "read store":
		return Evicted, "it is no longer in a read store, where job " + earlier.Job + " found it"
	}
	return Evicted, "evicted or removed since its last use, on " + m.earlier.Time.Local().Format("2 Jan 2006 at 15:04")
}

func whyAgain(event journal.Event) string {
	if event.Reason == "" && event.NotKept == "" && (event.Mode == string(config.ReadOnly) || event.Mode == string(config.Rank0)) {
		return "in mode " + event.Mode + ", nodes that do not write the store compile for themselves"
	}
	return cmp.Or(event.Reason, event.NotKept, "the first compile was not in the store")
}
