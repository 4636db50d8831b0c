package report

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
)

func event(kind journal.Kind, name string, at, waited, seconds float64) journal.Event {
	return journal.Event{
		Kind: kind, Runtime: "numba", Name: name, Key: name, Waited: waited, Seconds: seconds,
		Time: time.Unix(1e9, 0).Add(time.Duration(at * float64(time.Second))),
	}
}

func draw(t *testing.T, job *Job) string {
	var page bytes.Buffer
	if err := Write(&page, job); err != nil || !IsReport(bytes.NewReader(page.Bytes())) {
		t.Fatal(err)
	}
	for _, fault := range []string{"%!", "NaN", "Inf"} {
		if strings.Contains(page.String(), fault) {
			t.Errorf("the page holds %q", fault)
		}
	}
	return page.String()
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "</title><b id=\"x\">\x1b%s"
	e := event(journal.Compile, text, 0, 0, 1)
	e.Runtime, e.Parts, e.Labels = text, map[string]string{"signature": text}, host.Labels{Node: text, Rank: text}
	job := NewJob(text)
	job.Add(e)
	if page := draw(t, job); strings.Contains(page, "<b id") || strings.Contains(page, "\x1b") || !strings.Contains(page, "&lt;b id=&#34;x") {
		t.Error(page)
	}
}

func TestJobsWithLittleToShow(t *testing.T) {
	for _, kind := range []journal.Kind{journal.Start, journal.Bypass} {
		job := NewJob("1")
		job.Add(event(kind, "f", 0, 0, 0))
		if page := draw(t, job); strings.Contains(page, "<svg") != (kind == journal.Bypass) {
			t.Error(page)
		}
	}
}

func TestACompileLastsThroughItsCallees(t *testing.T) {
	job := NewJob("1")
	job.Add(event(journal.Hit, "before", 0, 0, 1))
	job.Add(event(journal.Compile, "callee", 3, 2, 1))
	job.Add(event(journal.Compile, "caller", 2, 0, 4))
	spans := job.nodes()[0][0].spans
	if last := spans[len(spans)-1]; last.from != 2 || last.to != 9 {
		t.Errorf("got %+v", last)
	}
}

func TestIdleHoursAreCutOut(t *testing.T) {
	a := newAxis([]span{{from: 0, to: 10}, {from: 12, to: 20}, {from: 7200, to: 7220}}, 400+breakWidth)
	for seconds, want := range map[float64]float64{10: 100, 20: 200, 7200: 200 + breakWidth, 7220: 400 + breakWidth} {
		if got := a.x(seconds); math.Abs(got-want) > 0.01 {
			t.Errorf("%v s is at %v, want %v", seconds, got, want)
		}
	}
}

func TestAThousandRanksFitOnAScreen(t *testing.T) {
	for perNode, label := range map[int]string{1: "n0 – n31<", 128: ">n7<"} {
		job := NewJob("1")
		for rank := range 1000 {
			for kernel := range 100 {
				e := event(journal.Hit, fmt.Sprint("k", kernel), float64(kernel)+float64(rank)/1e4, 0.5, 0.01)
				e.Node, e.Rank = fmt.Sprint("n", rank/perNode), fmt.Sprint(rank)
				job.Add(e)
			}
		}
		page := draw(t, job)
		if rows := strings.Count(page, `<text x="6"`); rows > maxLanes || len(page) > 2<<20 || !strings.Contains(page, label) {
			t.Errorf("%d rows in %d bytes, with %d ranks a node", rows, len(page), perNode)
		}
	}
}
