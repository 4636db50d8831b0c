package cli

import (
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/ui"
)

const recentJobs = 20

func newJobsCommand() *cobra.Command {
	var since ageFlag
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List recent jobs, with the ids that --job takes",
		Long:  `Jobs lists the 20 jobs that were active last, the latest first.`,
		Example: `  jitonce jobs
  jitonce jobs --since 7d --json`,
		Args: cobra.NoArgs,
	}
	command.Flags().Var(&since, "since", "every job that was active within this time, such as 7d")
	return manage(command, func(m *manager, _ []string) (result, error) {
		if m.unusable != nil { // the node's journals can still be listed
			m.warn(m.unusable.Error())
		}
		all, err := m.journals.Jobs(journal.Scope{}) // a job that began earlier is still counted whole
		if err != nil {
			return nil, err
		}
		shown := 0
		for shown < len(all) && !all[shown].Active.Before(since.time) && (since.text != "" || shown < recentJobs) {
			shown++
		}
		return jobList{all[:shown], len(all) - shown}, nil
	})
}

type jobList struct {
	Jobs  []*journal.Job `json:"jobs"`
	older int
}

func (l jobList) write(out io.Writer) error {
	if len(l.Jobs)+l.older == 0 {
		return say(out, "%v", errNoJob)
	}
	var rows [][]string
	for _, job := range l.Jobs {
		rows = append(rows, []string{
			job.ID, shortTime(job.Started), strconv.Itoa(job.Nodes), strconv.Itoa(job.Compiles), strconv.Itoa(job.Bypasses),
			strconv.Itoa(job.Hits), ui.Seconds(job.SecondsSaved), job.Command,
		})
	}
	err := ui.Table(out, []string{"JOB", "STARTED", ">NODES", ">COMPILES", ">BYPASSES", ">HITS", ">SAVED", "COMMAND"}, rows)
	if l.older > 0 {
		err = errors.Join(err, say(out, "and %s, which a longer --since lists", ui.Count(l.older, "older job")))
	}
	return err
}

// shortTime leaves out the date if that is today.
func shortTime(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("2 Jan 15:04")
}
