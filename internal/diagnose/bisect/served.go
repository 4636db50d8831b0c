package bisect

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/jitonce/jitonce/internal/node/host"
)

const servedInfix = ".served."

// Served is an entry that an agent gave to a program under bisection.
type Served struct{ Entry, Runtime, Name, Store string }

// RecordServed notes an entry beside a run's list of allowed keys. The journal cannot serve, since it records a
// hit only after the load, which may crash. Each node has its own file, because appends from two NFS clients collide.
func RecordServed(list string, served Served) {
	file, err := os.OpenFile(list+servedInfix+host.PIDSpace(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_ = json.NewEncoder(file).Encode(served)
		file.Close()
	}
}

// ReadServed returns each entry that was recorded, once, in each node's order.
func ReadServed(list string) ([]Served, error) {
	files, err := os.ReadDir(filepath.Dir(list))
	var all []Served
	seen := map[string]bool{}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), filepath.Base(list)+servedInfix) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(filepath.Dir(list), file.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			var served Served
			if json.Unmarshal([]byte(line), &served) == nil && !seen[served.Entry] {
				seen[served.Entry] = true
				all = append(all, served)
			}
		}
	}
	return all, err
}
