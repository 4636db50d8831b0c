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
	File      string   `json:"file,omitempty"`
	Line      int      `json:"line,omitempty"`

	events     []journal.Event   // the earliest is first; the others lose their parts, to save memory
	notes      map[string]string // of the entry that it stored
	earlier    journal.Event     // the last event about its key before the compile
	stored     []string          // the ids of its key's entries, as they are now
	nearest    comparison
	isSibling  bool          // the nearest entry is of another kernel, and not of this one as it used to be
	formerSite *journal.Site // that of the nearest entry, if a journal has it
	root       *Miss
}

// An Answer is about one job.
type Answer struct {
	Job     string  `json:"job"`
	Command string  `json:"command"`
	Hits    int     `json:"hits"`
	Causes  []*Sum  `json:"causes"`
	Misses  []*Miss `json:"kernels"`

	runs map[string]*run
}

type kernel struct{ runtime, name string }

// A run is one `jitonce run` of the job.
type run struct {
	began time.Time
	keys  map[string]bool // that it compiled or loaded
}

// Job explains the compiles in a scope of the kernels that fit a pattern, or of all if that is empty.
func Job(scope journal.Scope, pattern string, journals *journal.History, stores []*inventory.Inventory) (*Answer, error) {
	answer, err := gather(scope, pattern, journals)
	if err != nil || len(answer.Misses) == 0 {
		return answer, err
	}
	err = answer.compare(journals, stores)
	findRoots(answer.Misses) // a root need not fit the pattern
	answer.Misses = slices.DeleteFunc(answer.Misses, func(m *Miss) bool { return !fits(pattern, m.Name) })
	answer.Causes = summarise(answer.Misses)
	return answer, err
}

func fits(pattern, name string) bool { return pattern == "" || inventory.MatchName(pattern, name) }

// compare finds each miss's cause, from what the stores and all the journals know of its key and its name.
func (a *Answer) compare(journals *journal.History, stores []*inventory.Inventory) error {
	named := map[kernel]*namesakes{}
	keyed := map[string]*Miss{}
	for _, miss := range a.Misses {
		if miss.Key != "" {
			named[kernel{miss.Runtime, miss.Name}], keyed[miss.Key] = &namesakes{}, miss
		}
	}
	stored, sites := readStores(stores, named, keyed), map[string]*journal.Site{}
	err := journals.Each(journal.Scope{}, func(event journal.Event) {
		if miss := keyed[event.Key]; miss != nil && event.Time.Before(miss.events[0].Time) && event.Time.After(miss.earlier.Time) {
			miss.earlier = event
		}
		others := named[kernel{event.Runtime, event.Name}]
		if others == nil || event.Kind != journal.Compile || event.Entry == "" {
			return
		}
		if event.Site != nil {
			sites[event.Key] = event.Site
		}
		if !stored[event.Key] { // Journals remember the inputs of entries that have gone, and of those that no store ever had.
			others.all = append(others.all, &neighbour{event.Key, event.Time, event.Parts, nil})
		}
	})
	for _, others := range named {
		others.index()
	}
	for _, miss := range a.Misses {
		if miss.Key != "" {
			miss.findNearest(named[kernel{miss.Runtime, miss.Name}], a.runs[miss.events[0].Run()], sites)
		}
		if miss.nearest.neighbour != nil {
			miss.formerSite = sites[miss.nearest.key]
			miss.isSibling = miss.isSibling || miss.isAnotherFunction()
		}
		miss.conclude()
	}
	return err
}

// gather groups a job's compiles by key, and its bypasses by reason.
func gather(scope journal.Scope, pattern string, journals *journal.History) (*Answer, error) {
	type identity struct {
		kernel
		key, reason string
	}
	answer, misses := &Answer{Job: scope.Job, Causes: []*Sum{}, runs: map[string]*run{}}, map[identity]*Miss{}
	var commands journal.Commands
	err := journals.Each(scope, func(event journal.Event) {
		answer.Job = cmp.Or(answer.Job, event.Job)
		if commands.Add(event); !journal.IsKernel(event) {
			return
		}
		if answer.noteUse(event); event.Kind == journal.Hit {
			if fits(pattern, event.Name) {
				answer.Hits += 1 + event.Repeats
			}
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
	answer.Command, answer.Misses = commands.Main(), slices.AppendSeq([]*Miss{}, maps.Values(misses))
	slices.SortFunc(answer.Misses, func(a, b *Miss) int {
		return cmp.Or(a.events[0].Time.Compare(b.events[0].Time), cmp.Compare(a.Key, b.Key))
	})
	answer.Job = cmp.Or(answer.Job, scope.Session)
	return answer, err
}

func (a *Answer) noteUse(event journal.Event) {
	if a.runs[event.Run()] == nil {
		a.runs[event.Run()] = &run{event.Time, map[string]bool{}}
	}
	r := a.runs[event.Run()]
	if r.keys[event.Key] = true; event.Time.Before(r.began) {
		r.began = event.Time
	}
}

func (m *Miss) add(event journal.Event) {
	m.Compiles += 1 + event.Repeats
	m.Seconds += event.Seconds * float64(1+event.Repeats)
	if len(m.events) > 0 && event.Time.Before(m.events[0].Time) {
		m.events[0], event = event, m.events[0]
	}
	if len(m.events) > 0 {
		event.Parts, event.Site = nil, nil
	}
	m.events = append(m.events, event)
}

// readStores adds the stored entries to their namesakes, and tells the misses of those with their keys.
// It returns the keys that it added.
func readStores(stores []*inventory.Inventory, named map[kernel]*namesakes, keyed map[string]*Miss) map[string]bool {
	added := map[string]bool{}
	for _, all := range stores {
		all.Describe(entry.ReadMeta, func(item inventory.Item, meta inventory.Description) bool {
			key, id := item.Key.String(), item.ID.String()
			if miss := keyed[key]; miss != nil {
				miss.stored = append(miss.stored, id)
				if miss.events[0].Entry == id {
					miss.notes = meta.Notes
				}
			}
			if others := named[kernel{meta.Runtime, meta.Name}]; others != nil {
				others.all, added[key] = append(others.all, &neighbour{key, meta.Created, meta.Parts, meta.Notes}), true
			}
			return true
		})
	}
	return added
}

// conclude chooses the cause. What the job itself recorded comes before what can only be inferred.
func (m *Miss) conclude() {
	first := m.events[0]
	site := cmp.Or(first.Site, &journal.Site{})
	m.File, m.Line = site.File, site.Line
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
	case m.nearest.neighbour != nil:
		m.Cause, m.Changes = Changed, m.nearest.changes
		for i, change := range m.Changes {
			m.Changes[i].Line, m.Changes[i].holdsKernel = site.Reads[change.Input], site.Calls[change.Input] != "" || change.kind() == "callee"
		}
		m.Why = phrases(m.Changes, m.evidence())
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
