package journal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/ui"
)

// Commands finds the one command that best stands for a job, which may have run several.
type Commands struct{ kernels map[string]int }

// Add notes an event's command.
func (c *Commands) Add(event Event) {
	if event.Command == "" {
		return
	}
	if c.kernels == nil {
		c.kernels = map[string]int{}
	}
	count := c.kernels[event.Command]
	if IsKernel(event) {
		count += 1 + event.Repeats
	}
	c.kernels[event.Command] = count
}

// Main is the command that asked for the most kernels. A pool's workers are all just "python", so among those that
// asked for any, one that names its script comes first. It is empty for journals of a release that kept no commands.
func (c *Commands) Main() string {
	if len(c.kernels) == 0 {
		return ""
	}
	hasScript := func(command string) int { return min(strings.Count(command, " "), 1) }
	return slices.MaxFunc(slices.Sorted(maps.Keys(c.kernels)), func(a, b string) int {
		return cmp.Or(min(c.kernels[a], 1)-min(c.kernels[b], 1), hasScript(a)-hasScript(b), c.kernels[a]-c.kernels[b])
	})
}

// Title names a job for people.
func Title(job, command string) string {
	if command == "" {
		return "job " + job
	}
	return fmt.Sprintf("job %s (%s)", job, command)
}

// A Job sums up the events of one job.
type Job struct {
	ID      string    `json:"job"`
	Command string    `json:"command"`
	Started time.Time `json:"started"` // the time of its first event
	Active  time.Time `json:"active"`  // that of its last
	Nodes   int       `json:"nodes"`
	Counts

	commands Commands
	nodes    map[string]bool
}

func (j *Job) add(event Event) {
	if j.nodes == nil {
		j.ID, j.Started, j.nodes = event.Job, event.Time.UTC(), map[string]bool{}
	}
	if event.Time.Before(j.Started) {
		j.Started = event.Time.UTC()
	}
	if event.Time.After(j.Active) {
		j.Active = event.Time.UTC()
	}
	j.nodes[event.Node] = true
	j.commands.Add(event)
	if IsKernel(event) {
		j.Add(event)
	} else {
		j.SecondsSaved += new(HelperCounts).Add(event)
	}
}

// String is the line of `jitonce run --summary`.
func (j *Job) String() string {
	return fmt.Sprintf("%s on %s: %s and %s in %s, %s, %s saved", Title(j.ID, j.Command), ui.Count(j.Nodes, "node"),
		ui.Count(j.Compiles, "compile"), ui.Count(j.Bypasses, "bypass"), ui.Seconds(j.SecondsCompiling),
		ui.Count(j.Hits, "hit"), ui.Seconds(j.SecondsSaved))
}

// Jobs sums up the events in a scope by job. The job that was active last comes first, as for LastJob.
func (h *History) Jobs(scope Scope) ([]*Job, error) {
	byID := map[string]*Job{}
	err := h.Each(scope, func(event Event) {
		if event.Job == "" || event.Kind == Revoked {
			return
		}
		if byID[event.Job] == nil {
			byID[event.Job] = &Job{}
		}
		byID[event.Job].add(event)
	})
	jobs := slices.AppendSeq([]*Job{}, maps.Values(byID))
	for _, job := range jobs {
		job.Command, job.Nodes = job.commands.Main(), len(job.nodes)
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(b.Active.Compare(a.Active), cmp.Compare(a.ID, b.ID)) })
	return jobs, err
}
