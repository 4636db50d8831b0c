package report

import (
	"cmp"
	"math"
	"slices"
)

const (
	maxBreaks  = 5
	breakWidth = 16.0
)

// An axis turns seconds into pixels. It cuts out long stretches without any span, such as the hours between two steps.
type axis struct {
	pieces []piece
	scale  float64 // pixels a second
}

// A piece is a stretch of time that the axis shows without a break, starting at the pixel x.
type piece struct{ from, to, x float64 }

// newAxis starts at the earliest span; there must be one.
func newAxis(spans []span, width float64) axis {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var gaps []piece
	start, end := spans[0].from, spans[0].from
	for _, s := range spans {
		if s.from > end {
			gaps = append(gaps, piece{from: end, to: s.from})
		}
		end = max(end, s.to)
	}
	gaps = longGaps(gaps, end-start)

	var a axis
	shown := 0.0
	for _, gap := range append(gaps, piece{from: end}) {
		a.pieces = append(a.pieces, piece{from: start, to: gap.from})
		shown, start = shown+gap.from-start, gap.to
	}
	a.scale = (width - breakWidth*float64(len(gaps))) / max(shown, 0.001)
	for i := 1; i < len(a.pieces); i++ {
		a.pieces[i].x = a.x(a.pieces[i-1].to) + breakWidth
	}
	return a
}

// longGaps returns, in order of time, the gaps that would each take more room than all that is left without them.
func longGaps(gaps []piece, length float64) []piece {
	const shortest = 5.0
	slices.SortFunc(gaps, func(a, b piece) int { return cmp.Compare(b.to-b.from, a.to-a.from) })
	count := 0
	for i, gap := range gaps[:min(len(gaps), maxBreaks)] {
		if length -= gap.to - gap.from; gap.to-gap.from > max(length, shortest) {
			count = i + 1
		}
	}
	slices.SortFunc(gaps[:count], func(a, b piece) int { return cmp.Compare(a.from, b.from) })
	return gaps[:count]
}

func (a axis) x(seconds float64) float64 {
	in := a.pieces[0]
	for _, p := range a.pieces {
		if p.from <= seconds {
			in = p
		}
	}
	return in.x + (seconds-in.from)*a.scale
}

// ticks returns round numbers of seconds since the start, at least apart pixels from each other.
func (a axis) ticks(apart float64) (ticks []float64) {
	step := math.Pow(10, math.Floor(math.Log10(apart/a.scale)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor*a.scale >= apart {
			step *= factor
			break
		}
	}
	start, lastX := a.pieces[0].from, math.Inf(-1)
	for _, p := range a.pieces {
		first := math.Ceil((p.from - start) / step)
		for i := range int((p.to-p.from)/step) + 1 {
			tick := (first + float64(i)) * step
			if x := a.x(start + tick); start+tick <= p.to && x-lastX >= apart-1 {
				ticks, lastX = append(ticks, tick), x
			}
		}
	}
	return ticks
}
