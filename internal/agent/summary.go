package agent

import (
	"context"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/ui"
)

// The program has done its work, and a line about it is not worth a longer wait for a store that hangs.
const summaryLimit = 3 * time.Second

// summary answers a Python program that is ending, after running for the `seconds` that it gives.
// Every rank writes its node's journal out, so that rank 0 finds as much as it can.
func (c *Conn) summary(_ context.Context, frame protocol.Frame) (protocol.Frame, error) {
	seconds, _ := strconv.ParseFloat(frame.Fields["seconds"], 64)
	ran := time.Duration(seconds * float64(time.Second))
	began := time.Now().Add(-ran)
	c.agent.cache.FlushJournals(time.Second)
	if rank := c.Program.Labels.Rank; rank != "" && rank != "0" {
		return OK(nil), nil
	}
	lines := make(chan string, 1)
	go func() { lines <- c.summarise(began) + "; it ran for " + ui.Seconds(seconds) }()
	line := "no summary, since the store's journals are slow to read; try `jitonce jobs`"
	select {
	case line = <-lines:
	case <-time.After(summaryLimit):
	}
	notifier{c}.Say(ui.Text(line))
	return OK(nil), nil
}

// summarise counts what the program's job has done since the program began, in the program's own step and task.
// An allocation may run many programs, and each one's line is about that one.
func (c *Conn) summarise(began time.Time) string {
	labels, settings := c.Program.Labels, c.Program.Settings
	history, _ := journal.Open(c.agent.scratch, cache.OpenStore(settings)) // A job has already warned of a broken store.
	jobs, _ := history.Jobs(journal.Scope{Job: labels.Job, Step: labels.Step, Task: labels.Task, Since: began})
	job := &journal.Job{ID: labels.Job, Nodes: 1}
	if len(jobs) > 0 {
		job = jobs[0]
	}
	job.Command = labels.Command
	return job.String()
}
