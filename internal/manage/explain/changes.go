package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// changedFiles starts the name of a part that an adapter adds when the files that an entry lists have changed.
// Its value is a sentence about the change, and a digest.
const changedFiles = "changed files "

// A neighbour is another compile of a kernel with the same name.
type neighbour struct {
	kernel
	key          string
	created      time.Time
	parts, notes map[string]string
}

// A Change is one input that differs from the nearest entry's. Where one of the two lacks it, that side is null.
type Change struct {
	Input string  `json:"input"`
	Was   *string `json:"was"`
	Now   *string `json:"now"`
}

// consider keeps the nearest neighbour, and of equals the latest.
func (m *Miss) consider(other *neighbour) {
	if other.key == m.Key || !m.follows(other.created) {
		return
	}
	distance := distance(m.changesFrom(other))
	if distance > 0 && (m.nearest == nil || distance < m.distance || (distance == m.distance && other.created.After(m.nearest.created))) {
		m.nearest, m.distance = other, distance
	}
}

// distance prefers an entry with the same signature, since that is the one that the program used to load.
func distance(changes []Change) int {
	if slices.ContainsFunc(changes, func(c Change) bool { return c.Input == "signature" }) {
		return len(changes) + 1000
	}
	return len(changes)
}

// changesFrom lists the inputs that differ. Journals keep parts but no notes, so a note that the neighbour lacks
// may simply not be on record, and does not count as a change.
func (m *Miss) changesFrom(other *neighbour) (changes []Change) {
	parts := m.events[0].Parts
	for _, inputs := range []map[string]string{parts, m.notes, other.parts} {
		for input := range inputs {
			was, now := lookUp(input, other.parts, other.notes), lookUp(input, parts, m.notes)
			_, isPart := parts[input]
			differs := (was != nil && now != nil && *was != *now) || now == nil || (was == nil && isPart)
			if differs && !slices.ContainsFunc(changes, func(c Change) bool { return c.Input == input }) {
				changes = append(changes, Change{input, was, now})
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Input, b.Input) })
	return changes
}

func lookUp(input string, parts, notes map[string]string) *string {
	value, found := parts[input]
	if !found {
		value, found = notes[input]
	}
	if !found {
		return nil
	}
	return &value
}

// phrases leaves out the changes that only follow from another.
func phrases(changes []Change) (texts []string) {
	has := func(input string) bool {
		return slices.ContainsFunc(changes, func(c Change) bool { return c.Input == input })
	}
	for _, change := range changes {
		kind, _, _ := strings.Cut(change.Input, " ")
		isReference := slices.Contains([]string{"global", "attribute", "closure", "default", "callee"}, kind)
		switch {
		case change.Input == "cpu" && has(entry.PartFlavour):
		case change.Input == "variant" && len(changes) > 1:
		case strings.HasPrefix(change.Input, changedFiles) && change.Now == nil && len(changes) > 1:
		case isReference && (change.Was == nil || change.Now == nil) && has("code"):
		case !slices.Contains(texts, change.phrase()):
			texts = append(texts, change.phrase())
		}
	}
	return texts
}

func (c Change) phrase() string {
	kind, name, _ := strings.Cut(c.Input, " ")
	subject := fmt.Sprintf("%s `%s`", kind, name)
	switch {
	case strings.HasPrefix(c.Input, changedFiles):
		return c.phraseOfFiles()
	case name == "":
		subject = "`" + kind + "`"
	case kind == "version":
		subject = "the version of " + name
	case strings.HasPrefix(c.Input, "first compile of "):
		return fmt.Sprintf("callee `%s` was first compiled with other values or options", strings.TrimPrefix(c.Input, "first compile of "))
	case !slices.Contains([]string{"global", "attribute", "closure", "default", "callee", "overload", "option", "config"}, kind):
		subject = "`" + c.Input + "`"
	}
	switch {
	case c.Was == nil:
		return subject + " is new" + shown(": ", *c.Now)
	case c.Now == nil:
		return subject + " is no longer an input"
	case kind == "callee" || kind == "overload":
		return subject + " was edited, or something that it uses changed"
	}
	was, now := *c.Was, *c.Now
	switch c.Input {
	case "code", "source":
		return "its " + c.Input + " was edited"
	case "program":
		return "another program: its source or build options differ"
	case "flags":
		if text := changedFlags(was, now); text != "" {
			return text
		}
	case entry.PartFlavour:
		return fmt.Sprintf("another CPU flavour: %s, not %s", now, was)
	case entry.PartSalt:
		return fmt.Sprintf("salt changed from %q to %q", was, now)
	case "signature":
		if was, now = journal.WithoutDigest(was), journal.WithoutDigest(now); was != now {
			return fmt.Sprintf("new signature %s; the nearest entry has %s", now, was)
		}
		return "new signature: its arguments' types have the same names, but differ"
	}
	if shown(" ", was) == "" || shown(" ", now) == "" {
		return subject + " changed"
	}
	return fmt.Sprintf("%s changed from %s to %s", subject, was, now)
}

func (c Change) phraseOfFiles() string {
	if c.Now == nil {
		return "the files that it reads differ from the nearest entry's"
	}
	text := journal.WithoutDigest(*c.Now)
	if path, err := strconv.Unquote(text); err == nil { // an older jitonce gave only the path
		return "`" + path + "` changed"
	}
	return text
}

// changedFlags compares two lists of quoted words, as `jitonce cc` keys them. It is empty if no word came or went.
func changedFlags(was, now string) string {
	before, after := quotedWords(was), quotedWords(now)
	var texts []string
	for _, side := range []struct {
		verb          string
		words, others []string
	}{{"gained", after, before}, {"lost", before, after}} {
		if words := slices.DeleteFunc(slices.Clone(side.words), func(word string) bool { return slices.Contains(side.others, word) }); len(words) > 0 {
			texts = append(texts, side.verb+" `"+strings.Join(words, " ")+"`")
		}
	}
	if len(texts) == 0 {
		return ""
	}
	return "its flags " + strings.Join(texts, " and ")
}

func quotedWords(list string) (words []string) {
	for rest := strings.TrimPrefix(list, "["); ; {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return words
		}
		word, _ := strconv.Unquote(quoted)
		words, rest = append(words, strings.ReplaceAll(word, "\x00base\x00", ".")), strings.TrimPrefix(rest[len(quoted):], " ")
	}
}

// shown is empty for a value that would tell a reader nothing.
func shown(prefix, value string) string {
	const longest = 80
	if value == "" || len(value) > longest || journal.WithoutDigest(value) != value {
		return ""
	}
	return prefix + value
}
