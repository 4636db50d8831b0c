package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/report"
)

func newReportCommand() *cobra.Command {
	var which jobFlags
	var path string
	command := &cobra.Command{
		Use:   "report",
		Short: "Draw the last job as a web page",
		Long: `Report writes one self-contained page: a timeline of who compiled, waited and loaded on each
node, the costliest kernels, and the time saved.`,
		Example: `  jitonce report -o report.html
  jitonce report --job 81234 -o report.html`,
		Args: cobra.NoArgs,
	}
	which.add(command)
	command.Flags().StringVarP(&path, "output", "o", "report.html", "the `file` to write; - is stdout")
	return manage(command, func(m *manager, _ []string) (result, error) {
		id, err := which.orLast(m)
		if err != nil {
			return nil, err
		}
		job := report.NewJob(id)
		if err := m.journals.Each(journal.Scope{Job: id}, job.Add); err != nil {
			return nil, err
		}
		err = writeOutput(path, report.IsReport, func(w io.Writer) error { return report.Write(w, job) })
		if err != nil || path == standardStream {
			return nil, err
		}
		return reportResult{path, id, job.Commands.Main(), job.Counts, job.Helpers, job.Kernels()}, nil
	})
}

type reportResult struct {
	File    string `json:"file"`
	Job     string `json:"job"`
	Command string `json:"command"`
	journal.Counts
	Helpers journal.HelperCounts `json:"helpers"`
	Kernels []*report.Kernel     `json:"kernels"`
}

func (r reportResult) write(out io.Writer) error {
	return say(out, "wrote %s to %s", journal.Title(r.Job, r.Command), r.File)
}
