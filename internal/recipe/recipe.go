// Package recipe keeps the notes from which `jitonce warm` asks for a compile again.
//
// A recipe is found by the key that its compile had, but holds no flavour, version or salt. So it stays good when that
// entry is void or gone. An adapter writes its body, and only a worker of the same runtime reads that.
package recipe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/entry"
)

// A Recipe is what one compile left.
type Recipe struct {
	Key     string    `json:"key"` // see KeyOf
	Runtime string    `json:"runtime"`
	Name    string    `json:"name"`
	Asked   time.Time `json:"asked"`
	Seconds float64   `json:"seconds"`           // without the compiles that were nested in it
	Needs   []string  `json:"needs,omitempty"`   // the keys of the callees and helpers that it used directly
	Modules []string  `json:"modules,omitempty"` // to import first
	Body    string    `json:"body,omitempty"`    // empty if no worker could ask for it, as with a kernel in __main__
	// Premises are what its process had settled for good before this compile. A worker takes on all of a job's at once.
	Premises []string `json:"premises,omitempty"`

	Job    string  `json:"-"`
	Origin *Origin `json:"-"`
}

// An Origin says where a Python program found its modules.
type Origin struct {
	Python    string   `json:"python"`
	Directory string   `json:"directory"`
	Path      []string `json:"path"`           // an empty item stands for the interpreter's own directories
	Main      string   `json:"main,omitempty"` // the name under which an import would run the main script

	ImportsMain bool `json:"imports_main,omitempty"` // the program has made that import itself
	Worker      bool `json:"worker,omitempty"`       // it is a worker that stands in for the program
}

// IsSameProgram judges by the main script, whose directory Python puts first on the path.
func (o *Origin) IsSameProgram(other *Origin) bool {
	return o != nil && other != nil && o.Main == other.Main &&
		slices.Equal(o.Path[:min(len(o.Path), 1)], other.Path[:min(len(other.Path), 1)])
}

// KeyOf shortens an entry's key. Two keys with one short form would only cost a wasted compile.
func KeyOf(key entry.Digest) string { return key.String()[:16] }

// A line of a file is a checksum, a space, and this as JSON.
type line struct {
	Job     string   `json:"job"`
	Origin  *Origin  `json:"origin,omitempty"`
	Recipes []Recipe `json:"recipes"`
}

const recipesPerLine = 256

// Encode returns the lines of a file.
func Encode(recipes []Recipe) (lines []byte) {
	for len(recipes) > 0 {
		first, count := recipes[0], 1
		for count < min(len(recipes), recipesPerLine) && recipes[count].Job == first.Job && recipes[count].Origin == first.Origin {
			count++
		}
		if text, err := json.Marshal(line{first.Job, first.Origin, recipes[:count]}); err == nil {
			lines = fmt.Appendf(lines, "%s %s\n", checksum(text), text)
		}
		recipes = recipes[count:]
	}
	return lines
}

// Decode passes over the lines that are damaged or cut short.
func Decode(lines []byte) (recipes []Recipe) {
	for text := range bytes.Lines(lines) {
		var found line
		sum, text, _ := bytes.Cut(bytes.Trim(text, "\x00\n"), []byte(" "))
		if string(sum) != checksum(text) || json.Unmarshal(text, &found) != nil {
			continue
		}
		for _, r := range found.Recipes {
			r.Job, r.Origin = found.Job, found.Origin
			recipes = append(recipes, r)
		}
	}
	return recipes
}

func checksum(text []byte) string { return fmt.Sprintf("%016x", xxhash.Sum64(text)) }
