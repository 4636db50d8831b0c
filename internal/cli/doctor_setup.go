package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/diagnose/setup"
	"github.com/jitonce/jitonce/internal/store/storeurl"
	"github.com/jitonce/jitonce/internal/ui"
)

type setupCheckup struct{ setup.Report }

func checkSetup(command *cobra.Command) (checkup, error) {
	values, ignored, err := resolveSettings(command)
	return setupCheckup{setup.Check(command.Context(), values, ignored, err)}, nil
}

func (c setupCheckup) healthy() bool {
	return !slices.ContainsFunc(c.Findings, func(f setup.Finding) bool { return f.Level == setup.Problem })
}

func (c setupCheckup) write(out io.Writer) {
	fact := func(name, text string) { fmt.Fprintf(out, "%-11s %s\n", name, ui.Text(text)) }
	fact("store", describeDirectory(c.Store))
	for _, dir := range c.ReadStores {
		fact("read store", describeDirectory(dir))
	}
	fact("scratch", describeDirectory(c.Scratch))
	fact("flavour", c.Flavour)
	launcher := cmp.Or(c.Labels.Launcher, "none")
	for _, label := range [][2]string{{"job", c.Labels.Job}, {"rank", c.Labels.Rank}} {
		if label[1] != "" {
			launcher += ", " + label[0] + " " + label[1]
		}
	}
	fact("launcher", launcher)
	fact("python", cmp.Or(strings.TrimSpace(c.Python.Path+" "+c.Python.Version), "not found"))

	var found, others [][]string
	for _, runtime := range c.Runtimes {
		row := []string{runtime.Name, cmp.Or(runtime.Version, "-"), runtime.Gets, runtime.Note}
		if runtime.Version != "" {
			found = append(found, row)
		} else {
			others = append(others, row)
		}
	}
	fmt.Fprintln(out)
	_ = ui.Table(out, []string{"RUNTIME", "FOUND", "GETS", "NOTE"}, append(found, others...))

	if len(c.Log.Messages) > 0 {
		fmt.Fprintf(out, "\nlatest in %s:\n", ui.Text(c.Log.Path))
	}
	for _, message := range c.Log.Messages {
		fmt.Fprintf(out, "  %s\n", ui.Text(message))
	}

	fmt.Fprintln(out)
	for _, finding := range c.Findings {
		style := map[setup.Level]ui.Style{setup.Problem: ui.Red, setup.Note: ui.Yellow}[finding.Level]
		fmt.Fprintf(out, "%s: %s\n  fix: %s\n", ui.Paint(out, style, string(finding.Level)), ui.Text(finding.Text), ui.Text(finding.Fix))
	}
	if c.healthy() {
		fmt.Fprintln(out, ui.Paint(out, ui.Green, "no problems found"))
	}
}

func describeDirectory(dir setup.Directory) string {
	if dir.Path == "" {
		return "none"
	}
	if storeurl.Is(dir.Path) { // the findings say the rest
		return dir.Path
	}
	facts := []string{dir.Filesystem, ui.Size(dir.FreeBytes) + " free"}
	if dir.Exists {
		facts = append(facts, "mode "+dir.Mode)
	} else {
		facts = append(facts, "not made yet")
	}
	if !dir.Writable {
		facts = append(facts, "read-only")
	}
	return fmt.Sprintf("%s (%s)", dir.Path, strings.Join(facts, ", "))
}
