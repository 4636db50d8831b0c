package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
)

// changedFiles starts the name of a part that an adapter adds when the files that an entry lists have changed.
// Its value is a sentence about the change, and a digest.
const changedFiles = "changed files "

// A Change is one input that differs from the nearest entry's. Where one of the two lacks it, that side is null.
type Change struct {
	Input string  `json:"input"`
	Was   *string `json:"was"`
	Now   *string `json:"now"`
	Line  int     `json:"line,omitempty"` // on which the kernel reads that variable

	holdsKernel bool // the variable's value is a function that the kernel calls
}

// changesFrom lists the inputs that differ. Journals keep parts but no notes, so a note that the neighbour lacks
// may simply not be on record, and does not count as a change.
func (m *Miss) changesFrom(other *neighbour) (changes []Change) {
	parts := m.events[0].Parts
	compare := func(input string) {
		was, now := lookUp(input, other.parts, other.notes), lookUp(input, parts, m.notes)
		_, isPart := parts[input]
		if (was != nil && now != nil && *was != *now) || now == nil || (was == nil && isPart) {
			changes = append(changes, Change{Input: input, Was: was, Now: now})
		}
	}
	for input, value := range parts {
		if was, found := other.parts[input]; !found || was != value { // nearly all are the same, and this is quicker
			compare(input)
		}
	}
	for _, inputs := range []map[string]string{m.notes, other.parts} {
		for input := range inputs {
			if _, isPart := parts[input]; !isPart {
				compare(input)
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Input, b.Input) })
	return slices.CompactFunc(changes, func(a, b Change) bool { return a.Input == b.Input })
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

func has(changes []Change, input string) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Input == input })
}

// kind is the first word of the input's name, such as "global".
func (c Change) kind() string {
	kind, _, _ := strings.Cut(c.Input, " ")
	return kind
}

// isOfData reports whether the input is a variable that the kernel reads.
func (c Change) isOfData() bool {
	return slices.Contains([]string{"global", "attribute", "closure", "default"}, c.kind()) && !c.holdsKernel
}

// isOfNewTypes reports whether the kernel was asked for with types that read differently. Those that read the same may
// be a class before and after an edit.
func (c Change) isOfNewTypes() bool {
	return c.Input == "signature" && (c.Was == nil || c.Now == nil || journal.WithoutDigest(*c.Was) != journal.WithoutDigest(*c.Now))
}

// isOfToolchain reports whether the input is the same for all of a process's kernels.
func (c Change) isOfToolchain() bool {
	return slices.Contains([]string{
		entry.PartFlavour, entry.PartSalt, "cpu", "version", "config", "format", "rules", "blas",
		"jax", "platform", "threads", "instructions", "triton", "cupy", "torch",
	}, c.kind())
}

// telling leaves out the changes that only follow from another.
func telling(changes []Change) []Change {
	hasFlavour, hasCode, hasPython := has(changes, entry.PartFlavour), has(changes, "code"), has(changes, "version python")
	left := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		isReference := c.isOfData() || c.holdsKernel
		isBytecode := c.Input == "code" || c.kind() == "callee"
		return (isBytecode && hasPython) || (c.Input == "cpu" && hasFlavour) || (c.Input == "variant" && len(changes) > 1) ||
			(strings.HasPrefix(c.Input, changedFiles) && c.Now == nil && len(changes) > 1) ||
			(isReference && (c.Was == nil || c.Now == nil) && hasCode)
	})
	if len(left) == 0 {
		return changes
	}
	return left
}

// An evidence is what is known about a difference in code, beyond the digests.
type evidence int

const (
	mayBeEdited evidence = iota
	newData              // the agent has found that no code has changed, an extension's included
	sameCode             // the kernel and all its callees have the code that they had
	generated            // the program wrote the kernel's code as it ran
	ofSibling            // the nearest entry is of another kernel, which the same run used too
)

func (m *Miss) evidence() evidence {
	site := m.events[0].Site
	switch {
	case m.isSibling:
		return ofSibling
	case site != nil && site.Modified == 0:
		return generated
	case m.events[0].AsBypass:
		return newData
	case site != nil && m.formerSite != nil && site.Code != "" && site.Code == m.formerSite.Code:
		return sameCode
	}
	return mayBeEdited
}

func phrases(changes []Change, known evidence) (texts []string) {
	for _, change := range telling(changes) {
		if text := change.phrase(known); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

func (c Change) subject() string {
	switch kind, name, _ := strings.Cut(c.Input, " "); {
	case name == "":
		return "`" + kind + "`"
	case kind == "version":
		return "the version of " + name
	case slices.Contains([]string{"global", "attribute", "closure", "default", "callee", "overload", "option", "config"}, kind):
		return fmt.Sprintf("%s `%s`", kind, name)
	}
	return "`" + c.Input + "`"
}

func (c Change) phrase(known evidence) string {
	subject, isCode := c.subject(), c.Input == "code" || c.Input == "source"
	switch {
	case strings.HasPrefix(c.Input, changedFiles):
		return c.phraseOfFiles()
	case strings.HasPrefix(c.Input, "first compile of "):
		return fmt.Sprintf("callee `%s` was first compiled with other values or options", strings.TrimPrefix(c.Input, "first compile of "))
	case known == ofSibling && c.Input != "signature" && !c.isOfToolchain():
		return c.phraseOfSibling()
	case c.Was == nil:
		return subject + " is new" + shown(": ", *c.Now)
	case c.Now == nil:
		return subject + " is no longer an input"
	case (known == mayBeEdited && c.kind() == "callee") || (known != newData && c.kind() == "overload"):
		return subject + " was edited, or something that it uses changed"
	case c.kind() == "callee" || c.kind() == "overload":
		return "something that " + subject + " uses changed"
	case isCode && known == generated:
		return "the program generated other code for it"
	case c.Input == "code":
		return "its code was edited"
	case isCode: // a file of C may be generated as well
		return "its source changed"
	}
	was, now := *c.Was, *c.Now
	switch c.Input {
	case "program":
		return "another program: its source or build options differ"
	case "flags":
		if text := changedFlags(was, now); text != "" {
			return text
		}
	case "format", "rules":
		return "this release of jitonce has new keys"
	case entry.PartFlavour:
		return fmt.Sprintf("another CPU flavour: %s, not %s", now, was)
	case "cpu": // Numba's: the target, the model and a digest of its features
		if before, after := strings.Fields(was), strings.Fields(now); len(before) == 3 && len(after) == 3 && before[1] != after[1] {
			return fmt.Sprintf("another CPU: %s, not %s", after[1], before[1])
		}
		return "another CPU: its features differ"
	case entry.PartSalt:
		return fmt.Sprintf("salt changed from %q to %q", was, now)
	case "signature":
		return changedSignature(journal.WithoutDigest(was), journal.WithoutDigest(now))
	}
	if shown(" ", was) == "" || shown(" ", now) == "" {
		return subject + " changed"
	}
	return fmt.Sprintf("%s changed from %s to %s", subject, was, now)
}

func (c Change) phraseOfSibling() string {
	const start = "one of several with this name: "
	switch {
	case c.Now != nil && shown(" ", *c.Now) != "":
		return start + c.subject() + " is " + *c.Now
	case c.Input == "code" || c.Input == "source":
		return start + "its " + c.Input + " differs"
	}
	return start + c.subject() + " differs"
}

// changedSignature shows short signatures whole, and of long ones the first argument that differs.
func changedSignature(was, now string) string {
	const longest = 40
	if was == now {
		return "new signature: its arguments' types have the same names, but differ"
	}
	if before, after := arguments(was), arguments(now); len(now) > longest && len(before) == len(after) {
		for i := range after {
			if before[i] != after[i] {
				return fmt.Sprintf("new signature: argument %d is %s, not %s", i+1, after[i], before[i])
			}
		}
	}
	return fmt.Sprintf("new signature %s; the nearest entry has %s", now, was)
}

// arguments splits a signature such as "(array(float64, 1d, C), int64) -> none" at its outermost commas.
func arguments(signature string) (types []string) {
	depth, start := 0, 0
	for i, character := range signature {
		if depth == 1 && (character == ',' || character == ')') {
			types, start = append(types, strings.TrimSpace(signature[start:i])), i+1
		}
		switch character {
		case '(':
			if depth++; depth == 1 {
				start = i + 1
			}
		case ')':
			depth--
		}
	}
	return types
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
