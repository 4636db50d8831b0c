package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/ui"
)

const (
	mostCauses  = 6
	mostReasons = 6
	briefRows   = 10
)

// Text is the answer for people, in lines of at most width characters: the causes, and then the kernels, each with the
// costliest first. A brief one has only the first few kernels.
func (a *Answer) Text(width int, brief bool) string {
	heading := ui.Wrap(a.heading(), width, "", "  ")
	if len(a.Misses) == 0 {
		return heading
	}
	return heading + "\n" + a.causesText(width) + "\n" + a.kernelsText(width, brief)
}

// heading counts as `stats` does.
func (a *Answer) heading() string {
	var counts journal.Counts
	for _, miss := range a.Misses {
		for _, event := range miss.events {
			counts.Add(event)
		}
	}
	compiles := ui.Count(counts.Compiles, "compile")
	if counts.Bypasses > 0 {
		compiles += ", " + ui.Count(counts.Bypasses, "bypass")
	}
	return fmt.Sprintf("%s had %s and %s", journal.Title(a.Job, a.Command), compiles, ui.Count(a.Hits, "hit"))
}

func (a *Answer) causesText(width int) (text string) {
	shown, rest := a.Causes[:min(len(a.Causes), mostCauses)], 0.0
	for i, sum := range shown {
		text += ui.Wrap(fmt.Sprintf("%s: %s; %s", sum.Text, ui.Seconds(sum.Seconds), sum.Remedy), width, fmt.Sprintf("%d. ", i+1), "   ")
	}
	for _, sum := range a.Causes[len(shown):] {
		rest += sum.Seconds
	}
	if more := len(a.Causes) - len(shown); more > 0 {
		text += ui.Wrap(fmt.Sprintf("and %s: %s; `--json` lists all", ui.Count(more, "smaller cause"), ui.Seconds(rest)), width, "", "")
	}
	return text
}

// kernelsText has a line for each kernel, and under it the reasons. Names and reasons are too long to share a line.
func (a *Answer) kernelsText(width int, brief bool) string {
	misses := slices.Clone(a.Misses)
	slices.SortStableFunc(misses, func(a, b *Miss) int { return cmp.Compare(b.Seconds, a.Seconds) })
	if brief {
		misses = misses[:min(len(misses), briefRows)]
	}
	runtimeWidth := len("RUNTIME")
	for _, miss := range misses {
		runtimeWidth = max(runtimeWidth, len(miss.Runtime))
	}
	start := func(took, times, runtime string) string {
		return fmt.Sprintf("%8s  %5s  %-*s  ", took, times, runtimeWidth, ui.Text(runtime))
	}
	var text strings.Builder
	header := start("TOOK", "TIMES", "RUNTIME")
	text.WriteString(header + "KERNEL\n")
	const whyIndent = "          "
	for i, title := range titles(misses, width-len(header)) {
		miss := misses[i]
		text.WriteString(ui.Wrap(title, width, start(ui.Seconds(miss.Seconds), fmt.Sprint(miss.Compiles), miss.Runtime), strings.Repeat(" ", len(header))))
		reasons := miss.Why
		if more := len(reasons) - mostReasons; more > 0 {
			reasons = append(reasons[:mostReasons:mostReasons], fmt.Sprintf("and %d more, which `--json` lists", more))
		}
		for _, why := range reasons {
			text.WriteString(ui.Wrap(why, width, whyIndent, whyIndent+"  "))
		}
	}
	if more := len(a.Misses) - len(misses); more > 0 {
		text.WriteString(ui.Wrap(fmt.Sprintf("and %s; `jitonce explain '*'` lists all", ui.Count(more, "cheaper kernel")), width, "", ""))
	}
	return text.String()
}

// titles never cuts a name of ordinary length, so that it can be pasted into a command. The signature gets the room
// that is left. Kernels that would then look alike also show the start of their keys, which `ls --key` takes.
func titles(misses []*Miss, room int) []string {
	const longestName, keyLength = 200, 8
	title := func(miss *Miss, room int) string {
		name := ui.Shorten(miss.Name, longestName)
		return name + ui.Shorten(miss.Signature, max(room-len([]rune(name)), 1))
	}
	count := map[string]int{}
	for _, miss := range misses {
		count[title(miss, room)]++
	}
	all := make([]string, len(misses))
	for i, miss := range misses {
		if all[i] = title(miss, room); count[all[i]] > 1 && miss.Key != "" {
			all[i] = title(miss, room-keyLength-1) + " " + miss.Key[:min(len(miss.Key), keyLength)]
		}
	}
	return all
}
