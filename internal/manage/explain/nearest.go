package explain

import (
	"cmp"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
)

// A name may have thousands of entries, so each miss is compared with only some of them: the latest few of all, of
// those with its signature, and of those that share each of its rarest inputs.
const (
	comparedInFull = 64
	latestOfEach   = 6
	rarestInputs   = 2
)

// A neighbour is another compile of a kernel with the same name.
type neighbour struct {
	key          string
	created      time.Time
	parts, notes map[string]string
}

// namesakes are all the neighbours with one name. Each list is oldest first, once index has run.
type namesakes struct {
	all     []*neighbour
	byInput map[[2]string][]*neighbour // by a part's name and value
}

func (n *namesakes) index() {
	slices.SortStableFunc(n.all, func(a, b *neighbour) int { return a.created.Compare(b.created) })
	if len(n.all) <= comparedInFull {
		return
	}
	n.byInput = map[[2]string][]*neighbour{}
	for _, other := range n.all {
		for name, value := range other.parts {
			input := [2]string{name, value}
			n.byInput[input] = append(n.byInput[input], other)
		}
	}
}

// candidates are the neighbours to compare a compile with. What its own run has compiled could crowd out all that
// was there before, so the latest are taken twice: as of the compile, and as of the run's beginning.
func (n *namesakes) candidates(compile journal.Event, runBegan time.Time) (found []*neighbour) {
	if n.byInput == nil {
		return before(n.all, compile.Time)
	}
	var lists [][]*neighbour
	for name, value := range compile.Parts {
		if list := n.byInput[[2]string{name, value}]; len(list) > 0 && len(list) < len(n.all) && list[0].created.Before(compile.Time) {
			lists = append(lists, list)
		}
	}
	slices.SortFunc(lists, func(a, b []*neighbour) int { return cmp.Or(len(a)-len(b), cmp.Compare(a[0].key, b[0].key)) })
	lists = append(lists[:min(len(lists), rarestInputs)], n.all, n.byInput[[2]string{"signature", compile.Parts["signature"]}])
	seen := map[*neighbour]bool{}
	for _, list := range lists {
		for _, moment := range []time.Time{compile.Time, runBegan} {
			earlier := before(list, moment)
			for _, other := range earlier[max(len(earlier)-latestOfEach, 0):] {
				if !seen[other] {
					seen[other], found = true, append(found, other)
				}
			}
		}
	}
	return found
}

func before(list []*neighbour, moment time.Time) []*neighbour {
	return list[:sort.Search(len(list), func(i int) bool { return !list[i].created.Before(moment) })]
}

// A comparison is of a miss with one neighbour.
type comparison struct {
	*neighbour // nil if there is none
	changes    []Change
	elsewhere  bool // it is the code of another script
}

// distance prefers an entry with the same signature, since that is the one that the program used to load.
// Many scripts have a function of one name, so it then prefers an entry from the same script.
func (c comparison) distance() int {
	distance := len(c.changes)
	if has(c.changes, "signature") {
		distance += 1000
	}
	if c.elsewhere {
		distance += 500
	}
	return distance
}

// isBetter is true of a nearer neighbour, and of the later among equals.
func (c comparison) isBetter(best comparison) bool {
	return best.neighbour == nil || cmp.Or(c.distance()-best.distance(), best.created.Compare(c.created)) < 0
}

// findNearest chooses the entry that best explains the miss.
//
// One name can stand for many kernels at once, as when a factory makes closures. A neighbour that the miss's own run
// used is such a sibling, and differs without anything having changed. Only the others are the kernel's former selves.
func (m *Miss) findNearest(all *namesakes, r *run, sites map[string]*journal.Site) {
	var former, sibling comparison
	for _, other := range all.candidates(m.events[0], r.began) {
		best := &former
		if (r.keys[other.key] || other.created.After(r.began)) && !m.wasModifiedAfter(other.created) {
			best = &sibling
		}
		c := comparison{neighbour: other, changes: m.changesFrom(other)}
		c.elsewhere = has(c.changes, "code") && areOfOtherScripts(m.events[0].Site, sites[other.key])
		if other.key != m.Key && len(c.changes) > 0 && c.isBetter(*best) {
			*best = c
		}
	}
	if m.nearest = former; sibling.neighbour != nil && !former.explainsMoreThan(sibling) {
		m.nearest, m.isSibling = sibling, true
	}
}

// explainsMoreThan is false if the kernel is new in the way that it differs from its sibling: the former entry
// differs in all those inputs too, and in more.
func (c comparison) explainsMoreThan(sibling comparison) bool {
	if c.neighbour == nil || (has(c.changes, "signature") && !has(sibling.changes, "signature")) {
		return false
	}
	agrees := func(change Change) bool { return !has(c.changes, change.Input) }
	return len(c.changes) <= len(sibling.changes) || slices.ContainsFunc(sibling.changes, agrees)
}

func (m *Miss) wasModifiedAfter(t time.Time) bool {
	site := m.events[0].Site
	return site != nil && site.Modified > float64(t.UnixMicro())/1e6
}

// isAnotherFunction reports whether the nearest entry's other code cannot be this function's before an edit:
// it is from another script, or from another line of a file that has not changed.
func (m *Miss) isAnotherFunction() bool {
	now, was := m.events[0].Site, m.formerSite
	if now == nil || was == nil || now.Modified == 0 || !has(telling(m.nearest.changes), "code") {
		return false
	}
	hasRealTime := !now.NoFile && now.Modified > 1 // Nix gives every file the time 1
	return m.nearest.elsewhere || (hasRealTime && now.Modified == was.Modified && now.Line != was.Line)
}

func areOfOtherScripts(a, b *journal.Site) bool {
	if a == nil || b == nil {
		return false
	}
	if a.NoFile || b.NoFile { // a notebook's cell gets a new name when it is edited
		return a.NoFile != b.NoFile
	}
	return filepath.Base(a.File) != filepath.Base(b.File)
}
