package inventory

import (
	"errors"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// A Filter selects the entries that meet all of its conditions. The zero Filter selects all.
type Filter struct {
	Runtime, Name, Flavour string
	Key                    string                // the start of a digest
	Keys                   map[entry.Digest]bool // those of a job
	UsedBefore, UsedAfter  time.Time
}

// NeedsUses reports whether the filter depends on AddUses.
func (f Filter) NeedsUses() bool { return !f.UsedBefore.IsZero() || !f.UsedAfter.IsZero() }

// Select keeps the items that pass, and shows each to visit. It leaves out those that a later jitonce wrote, and
// counts them.
func (v *Inventory) Select(f Filter, visit func(Item, Description)) (newer int) {
	v.Keep(func(item Item) bool {
		return (f.Keys == nil || f.Keys[item.Key]) &&
			(f.Key == "" || strings.HasPrefix(item.Key.String(), strings.ToLower(f.Key))) &&
			(f.UsedBefore.IsZero() || item.Used.Before(f.UsedBefore)) && !item.Used.Before(f.UsedAfter)
	})
	v.Describe(entry.ReadSummary, func(item Item, found Description) bool {
		if errors.Is(found.Err, entry.ErrNewer) {
			newer++
			return false
		}
		passes := f.describes(found)
		if passes && visit != nil {
			visit(item, found)
		}
		return passes
	})
	return newer
}

func (f Filter) describes(found Description) bool {
	owner, _ := journal.Owner(found.Runtime)
	return (f.Runtime == "" || strings.EqualFold(f.Runtime, found.Runtime) || strings.EqualFold(f.Runtime, owner)) &&
		(f.Name == "" || MatchName(f.Name, found.Name)) &&
		strings.HasPrefix(found.Parts[entry.PartFlavour], strings.ToLower(f.Flavour))
}

// MatchName reports whether a pattern, in which * is any text, fits a kernel's name or some of its words in a row.
// Dots and slashes separate the words: "total" and "kernels" both fit kernels.total, and neither fits
// mykernels.subtotal.
func MatchName(pattern, name string) bool {
	words := strings.NewReplacer("/", ".")
	rest := "." + words.Replace(name) + "."
	for piece := range strings.SplitSeq("."+words.Replace(pattern)+".", "*") {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			return false
		}
	}
	return true
}
