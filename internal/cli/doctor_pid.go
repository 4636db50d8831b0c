package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/diagnose/hang"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/ui"
)

// A user who runs doctor has already seen the process stall, so a short pause between the two looks is enough.
const longestPause = 2 * time.Second

type processCheckup struct {
	Processes  int           `json:"processes"`
	Hangs      []hang.Report `json:"hangs"`
	Unreadable []int         `json:"unreadable"`
}

func checkProcess(command *cobra.Command, pid int) (checkup, error) {
	values, err := loadSettings(command)
	if err != nil {
		return nil, err
	}
	root, err := proc.Find(pid)
	if err != nil {
		return nil, badUsage(fmt.Errorf("cannot examine pid %d: %w; run this on the node where it runs", pid, err))
	}
	tree := root.Tree()
	anyPool := func(proc.ID) bool { return true } // only the agent hears of workers' deaths, so suspect every pool
	hangs, unreadable := hang.Look(tree, anyPool)
	found := &processCheckup{Processes: len(tree), Hangs: []hang.Report{}, Unreadable: []int{}}
	for _, stat := range unreadable {
		found.Unreadable = append(found.Unreadable, stat.PID)
	}
	if len(hangs) > 0 {
		time.Sleep(min(values.Settings().HangAfter, longestPause))
		later, _ := hang.Look(root.Tree(), anyPool)
		for _, again := range later {
			if slices.ContainsFunc(hangs, again.SameAs) {
				found.Hangs = append(found.Hangs, again.Report())
			}
		}
	}
	return found, nil
}

func (c *processCheckup) healthy() bool { return len(c.Hangs) == 0 && len(c.Unreadable) == 0 }

func (c *processCheckup) write(out io.Writer) {
	for _, report := range c.Hangs {
		fmt.Fprintln(out, strings.Join(report.Lines(), "\n"))
	}
	for _, pid := range c.Unreadable {
		ui.Say(fmt.Sprintf("no right to read pid %d: it is another user's, or kernel.yama.ptrace_scope is set; try with sudo", pid))
	}
	if c.healthy() {
		fmt.Fprintf(out, "no known deadlock (processes examined: %d)\n", c.Processes)
	}
}
