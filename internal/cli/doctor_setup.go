package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/diagnose/setup"
	"github.com/jitonce/jitonce/internal/store/storeurl"
	"github.com/jitonce/jitonce/internal/ui"
)

type setupCheckup struct{ setup.Report }

func checkSetup(command *cobra.Command) (checkup, error) {
	values, ignored, err := resolveSettings(command)
	report, err := setup.Check(command.Context(), values, ignored, err)
	return setupCheckup{report}, err
}

func (c setupCheckup) healthy() bool {
	return !slices.ContainsFunc(c.Findings, func(f setup.Finding) bool { return f.Level == setup.Problem })
}

func (c setupCheckup) write(out io.Writer) {
	fact := func(name, text string) { writeWrapped(out, text, fmt.Sprintf("%-12s", name), strings.Repeat(" ", 12)) }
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

	if c.Python.Trial.GaveResult() {
		fact("hooks", "they load, and an agent answers")
	} else {
		fact("hooks", c.Python.Trial.Describe())
	}
	c.writeRuntimes(out)

	if len(c.Log.Messages) > 0 {
		fmt.Fprintln(out)
		writeWrapped(out, "latest in "+c.Log.Path+":", "", "  ")
	}
	for _, message := range c.Log.Messages {
		writeWrapped(out, message, "  ", "    ")
	}

	fmt.Fprintln(out)
	for _, finding := range c.Findings {
		level, style := string(finding.Level), map[setup.Level]ui.Style{setup.Problem: ui.Red, setup.Note: ui.Yellow}[finding.Level]
		// The colour is added afterwards, since its codes take no room.
		text := wrapWords(finding.Text, ui.Width(out), level+": ", "  ")
		fmt.Fprint(out, ui.Paint(out, style, level), strings.TrimPrefix(text, level))
		writeWrapped(out, finding.Fix, "  fix: ", "       ")
	}
	if c.healthy() {
		fmt.Fprintln(out, ui.Paint(out, ui.Green, "no problems found"))
	}
}

// writeRuntimes gives a row to each runtime that was found, and one line to all the others.
func (c setupCheckup) writeRuntimes(out io.Writer) {
	var rows [][]string
	var notes, others []string
	for _, runtime := range c.Runtimes {
		if runtime.Version == "" {
			others = append(others, runtime.Name)
			continue
		}
		rows = append(rows, []string{runtime.Name, runtime.Version, runtime.Gets, runtime.Trial.Describe()})
		if runtime.Note != "" {
			notes = append(notes, runtime.Name+": "+runtime.Note)
		}
	}
	fmt.Fprintln(out)
	if len(rows) > 0 {
		_ = ui.Table(out, []string{"RUNTIME", "FOUND", "GETS", "TRIAL"}, rows)
		fmt.Fprintln(out)
	}
	for _, note := range notes {
		writeWrapped(out, note, "", "  ")
	}
	writeWrapped(out, "not detected: "+strings.Join(others, ", "), "", "  ")
}

func writeWrapped(out io.Writer, text, first, rest string) {
	fmt.Fprint(out, wrapWords(text, ui.Width(out), first, rest))
}

// wrapWords makes the lines wider rather than break a long path, which the user may want to copy.
func wrapWords(text string, width int, first, rest string) string {
	for word := range strings.FieldsSeq(ui.Text(text)) {
		width = max(width, max(len(first), len(rest))+utf8.RuneCountInString(word))
	}
	return ui.Wrap(text, width, first, rest)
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
