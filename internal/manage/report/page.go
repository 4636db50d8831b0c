package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
	"io"

	"github.com/jitonce/jitonce/internal/ui"
)

//go:embed style.css
var style string

const (
	opening    = `<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="generator" content="jitonce">`
	maxKernels = 15
)

// IsReport reports whether r starts like a page that Write made.
func IsReport(r io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(r, int64(len(opening))))
	return string(start) == opening
}

type page struct{ out *bufio.Writer }

// put is the only way that text reaches the page, and it escapes every string.
func (w page) put(markup string, values ...any) {
	for i, value := range values {
		switch value := value.(type) {
		case int, float64:
		default:
			values[i] = html.EscapeString(ui.Text(fmt.Sprint(value)))
		}
	}
	fmt.Fprintf(w.out, markup, values...)
}

// Write draws a job.
func Write(out io.Writer, j *Job) error {
	w := page{bufio.NewWriter(out)}
	fmt.Fprintf(w.out, `%s
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>%s</style>
`, opening, style)
	nodes, kernels := j.nodes(), j.Kernels()
	w.put(`<title>jitonce: job %s</title><main><h1>Job %[1]s <code>%s</code></h1><p class="note">%s · %s on %s · %s</p>`+"\n",
		j.ID, j.Commands.Main(), j.Started.Local().Format("2 Jan 2006, 15:04 MST"), ui.Count(len(j.processes), "process"), ui.Count(len(nodes), "node"), ui.Count(len(kernels), "kernel"))
	w.totals(j)
	if len(kernels) == 0 {
		w.put("<p>This job neither compiled nor loaded a kernel.</p>")
	} else {
		w.timeline(nodes)
		w.costliest(kernels)
	}
	w.put("</main></html>\n")
	return w.out.Flush()
}

func (w page) totals(j *Job) {
	const card = `<div><b>%s</b>%s</div>`
	w.put(`<section class="totals">`)
	w.put(card, ui.Seconds(j.SecondsSaved), "of compiling saved")
	w.put(card, ui.Count(j.Compiles, "compile"), "in "+ui.Seconds(max(j.SecondsCompiling-j.secondsBypassing, 0)))
	w.put(card, ui.Count(j.Hits, "hit"), fmt.Sprintf("%d%% of requests", 100*j.Hits/max(j.Hits+j.Compiles+j.Bypasses, 1)))
	w.put(card, ui.Count(j.Waits, "wait"), "for a peer, "+ui.Seconds(j.SecondsWaiting)+" in all")
	w.put(card, ui.Count(j.Bypasses, "bypass"), "of the cache, in "+ui.Seconds(j.secondsBypassing))
	w.put("</section>\n")
	if h := j.Helpers; h.Hits+h.Compiles > 0 {
		w.put(`<p class="note">Helpers inside those kernels, such as Numba's np.mean: %s and %s, %s saved.</p>`+"\n",
			ui.Count(h.Hits, "hit"), ui.Count(h.Compiles, "compile"), ui.Seconds(h.SecondsSaved))
	}
}

func (w page) costliest(kernels []*Kernel) {
	w.put(`<h2>The costliest kernels</h2><table><tr><th>Kernel<th>Runtime<th>Compiled by`)
	w.put(`<th class="n">Compile time<th class="n">Compiles<th class="n">Hits<th class="n">Waits<th class="n">Saved` + "\n")
	for _, k := range kernels[:min(len(kernels), maxKernels)] {
		compiler := "another job"
		if k.compiler != nil {
			compiler = k.compiler.String()
		}
		w.put(`<tr><td><code>%s</code> <span class="note">%s</span><td>%s<td>%s`, ui.Shorten(k.Name, 200), ui.Shorten(k.Signature, 60), k.Runtime, compiler)
		w.put(`<td class="n">%s<td class="n">%d<td class="n">%d<td class="n">%d<td class="n">%s`+"\n",
			ui.Seconds(k.Seconds), k.Compiles+k.Bypasses, k.Hits, k.Waits, ui.Seconds(k.SecondsSaved))
	}
	w.put("</table>")
	if more := len(kernels) - maxKernels; more > 0 {
		w.put(`<p class="note">And %d more, which <code>jitonce report --json</code> lists.</p>`, more)
	}
}
