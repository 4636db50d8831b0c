package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/jitonce/jitonce/internal/diagnose/foreign"
	"github.com/jitonce/jitonce/internal/ui"
)

type cachesCheckup struct {
	Checked  int               `json:"checked"`
	Problems []foreign.Problem `json:"problems"`
	Errors   []string          `json:"errors"`
}

func checkCaches(dirs []string, fix bool) (checkup, error) {
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil {
			return nil, badUsage(fmt.Errorf("%w; name a cache directory", err))
		} else if !info.IsDir() {
			return nil, badUsage(fmt.Errorf("%s is a file; name the directory that holds it", dir))
		}
	}
	result := foreign.Scan(dirs...)
	found := &cachesCheckup{Checked: result.Checked, Problems: append([]foreign.Problem{}, result.Problems...), Errors: []string{}}
	for _, err := range result.Errors {
		found.Errors = append(found.Errors, "not scanned: "+err.Error())
	}
	for i := 0; fix && i < len(found.Problems); i++ {
		if err := found.Problems[i].Fix(); err != nil {
			found.Errors = append(found.Errors, "not fixed: "+err.Error())
		}
	}
	return found, nil
}

func (c *cachesCheckup) unfixed() bool {
	return slices.ContainsFunc(c.Problems, func(p foreign.Problem) bool { return !p.Fixed })
}

func (c *cachesCheckup) healthy() bool { return !c.unfixed() && len(c.Errors) == 0 }

func (c *cachesCheckup) write(out io.Writer) {
	for _, problem := range c.Problems {
		line := fmt.Sprintf("%s: %s %s", problem.Runtime, problem.Path, problem.Detail)
		if problem.Fixed {
			line += "; removed the entry"
		}
		fmt.Fprintln(out, ui.Text(line))
	}
	for _, text := range c.Errors {
		ui.Say(text)
	}
	fmt.Fprintf(out, "cache files checked: %d; bad entries: %d\n", c.Checked, len(c.Problems))
	if c.unfixed() && len(c.Errors) == 0 {
		fmt.Fprintln(out, "run this again with --fix to remove them")
	}
}
