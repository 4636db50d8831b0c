package launch

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/config"
)

// undoVariable records a run's edits, so that a run inside it starts from the user's own environment.
const undoVariable = config.InternalPrefix + "UNDO"

// An Environment is a set of variables and the edits made to it.
type Environment struct {
	inherited []string
	values    map[string]string
	undo      url.Values
}

// NewEnvironment starts from pairs such as os.Environ's, and undoes the edits of any run that they come from.
func NewEnvironment(pairs []string) *Environment {
	e := &Environment{inherited: pairs, values: split(pairs), undo: url.Values{}}
	edits, _ := url.ParseQuery(e.values[undoVariable])
	delete(e.values, undoVariable)
	for name, steps := range edits {
		for _, step := range slices.Backward(steps) {
			e.revert(name, step)
		}
	}
	return e
}

func split(pairs []string) map[string]string {
	values := make(map[string]string, len(pairs)+16)
	for _, pair := range slices.Backward(pairs) { // Where a name comes twice, getenv takes the first.
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

// revert undoes one edit, which has one of two forms:
//
//	list :ITEM        ITEM was added to a list whose separator is the colon
//	set DIGEST OLD    the value OLD, or none, was replaced by one with this digest
//
// If the digest no longer matches, the user has set the variable since, and it is left as it is.
func (e *Environment) revert(name, step string) {
	kind, rest, _ := strings.Cut(step, " ")
	if kind == "list" && len(rest) > 1 {
		separator, item := rest[:1], rest[1:]
		items := slices.DeleteFunc(strings.Split(e.values[name], separator), func(s string) bool { return s == item })
		if e.values[name] = strings.Join(items, separator); len(items) == 0 {
			delete(e.values, name)
		}
	} else if set, old, hadOld := strings.Cut(rest, " "); set == digest(e.values[name]) {
		if e.values[name] = old; !hadOld {
			delete(e.values, name)
		}
	}
}

func digest(value string) string { return strconv.FormatUint(xxhash.Sum64String(value)>>32, 36) }

// Get returns a variable's value, which is empty if it is unset.
func (e *Environment) Get(name string) string { return e.values[name] }

// Set gives a variable a value.
func (e *Environment) Set(name, value string) {
	step := "set " + digest(value)
	if old, had := e.values[name]; had {
		step += " " + old
	}
	e.undo.Add(name, step)
	e.values[name] = value
}

// SetPath points a variable at a directory. If there is none to be had, the variable keeps the user's value.
func (e *Environment) SetPath(name, directory string) {
	if directory != "" {
		e.Set(name, directory)
	}
}

// Prepend puts an item at the front of a list whose separator is one character.
func (e *Environment) Prepend(name, item, separator string) {
	e.addItem(name, item, separator, item+separator+e.values[name])
}

// Append puts an item at the end of a list whose separator is one character.
func (e *Environment) Append(name, item, separator string) {
	e.addItem(name, item, separator, e.values[name]+separator+item)
}

func (e *Environment) addItem(name, item, separator, list string) {
	if e.values[name] == "" {
		list = item
	}
	e.undo.Add(name, "list "+separator+item)
	e.values[name] = list
}

// Changes returns what differs from the inherited variables: nil for one that is gone.
func (e *Environment) Changes() map[string]*string {
	final, before := maps.Clone(e.values), split(e.inherited)
	if len(e.undo) > 0 {
		final[undoVariable] = e.undo.Encode()
	}
	changes := map[string]*string{}
	for name := range before {
		if _, kept := final[name]; !kept {
			changes[name] = nil
		}
	}
	for name, value := range final {
		if old, had := before[name]; !had || old != value {
			changes[name] = &value
		}
	}
	return changes
}

// Pairs returns the environment as exec takes it. What was not edited keeps its order.
func (e *Environment) Pairs() []string {
	changes := e.Changes()
	pairs := slices.DeleteFunc(slices.Clone(e.inherited), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		_, changed := changes[name]
		return changed
	})
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if value := changes[name]; value != nil {
			pairs = append(pairs, name+"="+*value)
		}
	}
	return pairs
}
