package explain

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/ui"
)

// A Sum is all the compiles that go back to one thing, and what to do about that.
type Sum struct {
	Cause    Cause   `json:"cause"`
	Text     string  `json:"text"`
	Remedy   string  `json:"remedy"`
	Compiles int     `json:"compiles"`
	Seconds  float64 `json:"seconds"`

	blame   blame
	kernels map[*Miss]bool   // all that it covers
	roots   map[string]*Miss // by name, the costliest of those that are themselves to blame
}

// A blame says what to hold responsible for a compile. Equal ones are summed.
type blame struct {
	cause Cause
	// text may hold one of the marks below. Users' text cannot, since it never has a NUL.
	text, remedy string
	file         string // keeps apart the same words about different files
}

const (
	namesMark = "\x00names"  // stands for the costliest kernel with its place, and how many others there are
	countMark = "\x00count"  // for the number of all the kernels, as in "3 kernels"
	lackMark  = "\x00lack"   // for that of their names, as in "3 functions lack"
	readMark  = "\x00reader" // like namesMark, with the line on which the changed variable is read
)

// summarise sums the misses up by their roots, costliest first.
func summarise(misses []*Miss) []*Sum {
	sums := map[blame]*Sum{}
	add := func(b blame, miss, root *Miss, compiles int, seconds float64) {
		if sums[b] == nil {
			sums[b] = &Sum{Cause: b.cause, Remedy: b.remedy, blame: b, roots: map[string]*Miss{}, kernels: map[*Miss]bool{}}
		}
		sum := sums[b]
		sum.Compiles, sum.Seconds = sum.Compiles+compiles, sum.Seconds+seconds
		if known := sum.roots[root.Name]; known == nil || root.Seconds > known.Seconds {
			sum.roots[root.Name] = root
		}
		sum.kernels[miss] = true
	}
	for _, miss := range misses {
		if miss.Cause == Uncachable {
			add(miss.root.blame(), miss, miss.root, miss.Compiles, miss.Seconds)
			continue
		}
		// Whatever made the first compile necessary does not account for the others.
		add(miss.root.blame(), miss, miss.root, 1, miss.events[0].Seconds)
		for _, repeat := range miss.events[1:] {
			why := whyAgain(repeat)
			add(blame{cause: Unshared, text: countMark + " compiled more than once, because " + why, remedy: remedyFor(why, askDoctor)},
				miss, miss, 1, repeat.Seconds)
		}
	}
	all := slices.AppendSeq([]*Sum{}, maps.Values(sums))
	for _, sum := range all {
		sum.Text = sum.phrase()
	}
	slices.SortFunc(all, func(a, b *Sum) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Text, b.Text)) })
	return all
}

func (s *Sum) phrase() string {
	first := slices.MinFunc(slices.Collect(maps.Values(s.roots)), func(a, b *Miss) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name))
	})
	others, lack := "", "1 function lacks"
	if len(s.roots) > 1 {
		others, lack = fmt.Sprintf(" and %d more", len(s.roots)-1), fmt.Sprintf("%d functions lack", len(s.roots))
	}
	text := strings.NewReplacer(
		namesMark, first.at(first.Line)+others, readMark, first.at(cmp.Or(first.mainChange().Line, first.Line))+others,
		countMark, ui.Count(len(s.kernels), "kernel"), lackMark, lack,
	).Replace(s.blame.text)
	callers := map[string]bool{}
	for miss := range s.kernels {
		if s.roots[miss.Name] == nil {
			callers[miss.Name] = true
		}
	}
	if len(callers) > 0 && (strings.Contains(s.blame.text, namesMark) || strings.Contains(s.blame.text, readMark)) {
		text += ", and so " + ui.Count(len(callers), "caller") + " compiled too"
	}
	return text
}

// at names the kernel, and a line of its file if that is known.
func (m *Miss) at(line int) string {
	if m.File == "" {
		return "`" + m.Name + "`"
	}
	return fmt.Sprintf("`%s` (%s:%d)", m.Name, filepath.Base(m.File), line)
}

// blame is for a miss that is its own root.
func (m *Miss) blame() blame {
	b, why := blame{cause: m.Cause}, m.Why[0]
	switch reason := m.unstoredReason(); {
	case m.Cause == Changed:
		return m.blameChange()
	case m.Cause == New:
		return firstCompile()
	case m.Cause == Evicted:
		b.text, b.remedy = countMark+" had left the store", "raise `--max-size`, unless `rm` or `gc` was run on purpose"
	case m.Cause != Uncachable:
		b.text, b.remedy = namesMark+" could not be loaded, because "+why, remedyFor(why, askDoctor)
	case reason == lacksMark:
		b.text, b.remedy = lackMark+" `cache=True`", "use `--numba all`"
	case strings.Contains(reason, "is stored as a part of"):
		b.text, b.remedy = countMark+" compiled as part of a caller", nothingToDo
	case reason == "the mode is "+string(config.NoCache):
		b.text, b.remedy = reason, "leave that setting out"
	case hasAny(reason, "the build failed", "the compile failed", "the compile raised ", "the translation failed"):
		b.text, b.remedy = namesMark+" failed to compile", "see the program's own error"
	default:
		b.text, b.remedy = namesMark+" cannot be stored, because "+reason, remedyFor(reason, askManual)
	}
	return b
}

func firstCompile() blame {
	return blame{cause: New, text: countMark + " compiled for the first time", remedy: nothingToDo}
}

func (m *Miss) blameChange() blame {
	change := m.mainChange()
	b := blame{cause: Changed, text: change.phrase(m.evidence()), remedy: nothingToDo}
	if m.Runtime == "numba" && change.isOfToolchain() {
		b.remedy = "next time, run `jitonce warm --last` first, which compiles on every core"
	}
	switch {
	case change.isOfToolchain():
		return b
	case change.isOfData() && m.isSibling:
		b.text, b.remedy = readMark+" compiled for each value of "+change.subject(), passAsArgument
	case change.isOfNewTypes() || m.isSibling:
		return firstCompile()
	case change.isOfData():
		b.text, b.remedy = b.text+" in "+readMark, ifItVaries
	case change.Input == "code" && m.evidence() == generated:
		b.text, b.remedy = "the program generated other code for "+namesMark, "if data goes into that code, pass it as an argument"
		return b
	case change.Input == "code":
		b.text = "an edit to " + namesMark
	default:
		b.text = readMark + ": " + b.text
		holdsData := change.holdsKernel || slices.Contains([]string{"signature", "callee", "overload"}, change.kind())
		if (m.evidence() == newData && holdsData) || (m.evidence() == sameCode && change.holdsKernel) {
			b.remedy = ifItVaries
		}
	}
	b.file = m.File
	return b
}

// mainChange is the one to blame. A change of the toolchain voids every kernel, whatever else has changed with it.
func (m *Miss) mainChange() Change {
	rank := func(c Change) int {
		return slices.Index([]bool{
			c.Input == entry.PartFlavour, c.Input == "version "+m.Runtime, c.kind() == "version", c.Input == "cpu", c.isOfToolchain(),
			c.isOfNewTypes(), c.Input == "code", c.isOfData(), !c.holdsKernel && c.Input != "signature", c.holdsKernel, true,
		}, true)
	}
	changes := telling(m.Changes)
	if len(changes) == 0 {
		return Change{}
	}
	return slices.MinFunc(changes, func(a, b Change) int { return rank(a) - rank(b) })
}

// findRoots gives each miss its root: itself, or the callee because of which it was compiled.
func findRoots(misses []*Miss) {
	costliest := map[kernel]map[Cause]*Miss{}
	for _, miss := range misses {
		name := kernel{miss.Runtime, miss.Name}
		if costliest[name] == nil {
			costliest[name] = map[Cause]*Miss{}
		}
		if known := costliest[name][miss.Cause]; known == nil || miss.Seconds > known.Seconds {
			costliest[name][miss.Cause] = miss
		}
	}
	var find func(m *Miss) *Miss
	find = func(m *Miss) *Miss {
		if m.root != nil {
			return m.root
		}
		m.root = m // which also ends the search in a cycle of calls
		for _, name := range m.suspects() {
			if callee := costliest[kernel{m.Runtime, name}][m.Cause]; callee != nil && m.inherits(callee) && find(callee) != m {
				m.root = callee.root
				break
			}
		}
		return m.root
	}
	for _, miss := range misses {
		find(miss)
	}
}

// suspects names the callees that may have passed their trouble on to the miss.
func (m *Miss) suspects() (names []string) {
	site := m.events[0].Site
	if site == nil {
		return nil
	}
	if m.Cause == Uncachable {
		return slices.Sorted(maps.Values(site.Calls))
	}
	if m.mainChange().holdsKernel {
		for _, change := range m.Changes {
			names = append(names, site.Calls[change.Input])
		}
	}
	return names
}

func (m *Miss) inherits(callee *Miss) bool {
	if m.Cause == Uncachable { // The caller's reason may start with "it calls …, and".
		return strings.HasSuffix(m.unstoredReason(), callee.unstoredReason())
	}
	return !callee.isSibling && !callee.mainChange().isOfNewTypes()
}

func (m *Miss) unstoredReason() string {
	if m.Key != "" {
		return m.events[0].NotKept
	}
	return m.events[0].Reason
}
