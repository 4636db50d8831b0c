package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jitonce/jitonce/internal/ui"
)

const (
	maxLanes   = 32
	labelWidth = 190.0
	plotWidth  = 750.0
	pageWidth  = 960.0
	axisHeight = 24.0
	laneHeight = 20.0
	barHeight  = 15.0
	thinnest   = 1.5 // so that a load of a millisecond still shows
)

func (a activity) String() string { return [...]string{"compiling", "waiting", "loading"}[a] }

// A lane is one row: a process, or all those of one or more nodes.
type lane struct {
	label     string
	processes []*process
}

// lanesOf gives each process a lane if they all fit, and otherwise each node, or each run of nodes.
func lanesOf(nodes [][]*process) (lanes []lane, caption string) {
	if all := slices.Concat(nodes...); len(all) <= maxLanes {
		for _, p := range all {
			lanes = append(lanes, lane{p.String(), []*process{p}})
		}
		return lanes, "A row for each process."
	}
	each := (len(nodes) + maxLanes - 1) / maxLanes
	for run := range slices.Chunk(nodes, each) {
		label := shortHost(run[0][0].node)
		if len(run) > 1 {
			label += " – " + shortHost(run[len(run)-1][0].node)
		}
		lanes = append(lanes, lane{label, slices.Concat(run...)})
	}
	if each == 1 {
		return lanes, "A row for each node, with a bar wherever any of its processes was busy."
	}
	return lanes, fmt.Sprintf("A row for every %d nodes, with a bar wherever any of their processes was busy.", each)
}

func (l lane) spans() (spans []span) {
	for _, p := range l.processes {
		spans = append(spans, p.spans...)
	}
	return spans
}

func (w page) timeline(nodes [][]*process) {
	lanes, caption := lanesOf(nodes)
	everything := lane{processes: slices.Concat(nodes...)}
	scale := newAxis(everything.spans(), plotWidth)
	height := axisHeight + laneHeight*float64(len(lanes))

	w.put(`<h2>Who compiled, waited and loaded</h2><p class="note">%s`, caption)
	for a := range activities {
		w.put(`<span class="key"><i class="%s"></i>%[1]s</span>`, a.String())
	}
	w.put(`</p><svg viewBox="0 0 %.0f %.0f" role="img" aria-label="timeline">`, pageWidth, height)
	for i, l := range lanes {
		top := axisHeight + laneHeight*float64(i)
		if i%2 == 0 {
			w.put(`<rect class="stripe" y="%.0f" width="%.0f" height="%.0f"/>`, top, pageWidth, laneHeight)
		}
		w.put(`<text x="6" y="%.0f">%s<title>%s: %s</title></text>`, top+14, ui.Shorten(l.label, 26), l.label, ui.Count(len(l.processes), "process"))
	}
	for _, tick := range scale.ticks(70) {
		x := labelWidth + scale.x(scale.pieces[0].from+tick)
		w.put(`<path class="tick" d="M%.1f 18V%.0f"/><text class="time" x="%.1[1]f" y="13">%[3]s</text>`,
			x, height, time.Duration(tick*float64(time.Second)).Round(time.Microsecond).String())
	}
	for i, p := range scale.pieces[1:] {
		w.put(`<path class="break" d="M%.1f 18V%.0f"><title>%s without a compile or a load</title></path>`,
			labelWidth+p.x-breakWidth/2, height, ui.Seconds(p.from-scale.pieces[i].to))
	}
	for i, l := range lanes {
		w.bars(l, scale, axisHeight+laneHeight*float64(i)+(laneHeight-barHeight)/2, len(everything.processes) > maxLanes)
	}
	w.put("</svg>\n")
}

// A bar stands for all the spans of one activity that would touch on the page, which bounds the page's size.
type bar struct {
	left, right float64
	longest     span
	spans       int
}

func (w page) bars(l lane, scale axis, top float64, shared bool) {
	spans := l.spans()
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var bars [activities][]bar
	for _, s := range spans {
		left := scale.x(s.from)
		right, row := max(scale.x(s.to), left+thinnest), bars[s.activity]
		// A process's long spans stay apart, so that each keeps its kernel's name.
		if len(row) == 0 || left > row[len(row)-1].right || (!shared && right > row[len(row)-1].right+4*thinnest) {
			bars[s.activity] = append(row, bar{left, right, s, 1})
			continue
		}
		last := &row[len(row)-1]
		if last.right, last.spans = max(last.right, right), last.spans+1; s.to-s.from > last.longest.to-last.longest.from {
			last.longest = s
		}
	}
	for a := range activities {
		y, height := top, barHeight
		if shared { // many processes do all three at once
			y, height = top+float64(a)*barHeight/3, barHeight/3
		}
		for _, b := range bars[a] {
			w.put(`<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.0f"><title>%s</title></rect>`,
				a.String(), labelWidth+b.left, y, max(b.right-b.left-0.5, thinnest), height, b.String())
		}
	}
}

func (b bar) String() string {
	s := b.longest
	text := fmt.Sprintf("%s %s, %s", s.activity, ui.Shorten(s.kernel.Name, 80), ui.Seconds(s.to-s.from))
	if b.spans > 1 {
		text += fmt.Sprintf(", and %d more", b.spans-1)
	}
	return text
}
