package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
)

// A story is the journal of some jobs, in which each event comes a second after the one before.
type story struct{ events []journal.Event }

func (s *story) add(kind journal.Kind, job string, key entry.Key) *journal.Event {
	event := sample.Event(kind, job, time.Unix(1e9+int64(len(s.events)), 0), key, 7)
	event.Seconds = 1
	s.events = append(s.events, event)
	return &s.events[len(s.events)-1]
}

func (s *story) explain(t *testing.T, pattern string) *Answer {
	t.Helper()
	store := sample.New(t.TempDir())
	store.Record(s.events...)
	answer, err := Job(journal.Scope{Job: "now"}, pattern, store.History(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func expectCauses(t *testing.T, answer *Answer, want ...string) {
	t.Helper()
	var got []string
	for _, sum := range answer.Causes {
		got = append(got, fmt.Sprint(sum.Compiles, " ", sum.Text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThousandsOfNamesakesStillFindTheirOwnFormerEntries(t *testing.T) {
	var s story
	for job, version := range []string{"1", "2"} {
		for value := range 10 * comparedInFull {
			s.add(journal.Compile, []string{"then", "now"}[job], key("closure n", fmt.Sprint(value), "version numba", version, "version llvmlite", version))
		}
	}
	answer := s.explain(t, "")
	expectCauses(t, answer, "640 the version of numba changed from 1 to 2")
	if slices.ContainsFunc(answer.Misses, func(m *Miss) bool { return len(m.Changes) != 2 }) {
		t.Error("a kernel was compared with another's entry")
	}
}

func TestKernelsThatShareANameAreNoEditsOfEachOther(t *testing.T) {
	var s story
	s.add(journal.Compile, "then", key("code", "a", "closure n", "1"))
	s.add(journal.Hit, "now", key("code", "a", "closure n", "1"))
	s.add(journal.Compile, "now", key("code", "b", "closure n", "1"))
	s.add(journal.Compile, "now", key("code", "b", "closure n", "2")).Seconds = 2
	answer := s.explain(t, "")
	expectCauses(t, answer, "1 `m.f` compiled for each value of closure `n`", "1 1 kernel compiled for the first time")
	if text := answer.Text(80, false); strings.Contains(text, "edit") {
		t.Error(text)
	}

	// In a shell under `jitonce env`, all programs are one run. There the file's time shows the edit.
	s.add(journal.Compile, "now", key("code", "c", "closure n", "2")).Site = &journal.Site{File: "/a/m.py", Line: 3, Modified: 1e9 + 3.5}
	if text := s.explain(t, "").Text(80, false); !strings.Contains(text, "an edit to `m.f` (m.py:3)") {
		t.Error(text)
	}
}

func TestTheRootIsFoundThroughACycleAndOutsideThePattern(t *testing.T) {
	var s story
	for i, job := range []string{"then", "now"} {
		digest := fmt.Sprint(i)
		s.add(journal.Compile, job, sample.Key("m.odd", "callee even", digest, "global N", digest)).Site = &journal.Site{
			File: "m.py", Line: 5, Modified: 1, Reads: map[string]int{"global N": 7}, Calls: map[string]string{"callee even": "m.even"},
		}
		s.add(journal.Compile, job, sample.Key("m.even", "callee odd", digest, "callee even", digest)).Site = &journal.Site{
			Modified: 1, Calls: map[string]string{"callee odd": "m.odd", "callee even": "m.even"},
		}
	}
	expectCauses(t, s.explain(t, ""), "2 global `N` changed from 0 to 1 in `m.odd` (m.py:7), and so 1 caller compiled too")
	expectCauses(t, s.explain(t, "even"), "1 global `N` changed from 0 to 1 in `m.odd` (m.py:7), and so 1 caller compiled too")
}

func TestRepeatsHaveACauseOfTheirOwn(t *testing.T) {
	var s story
	for range 4 {
		s.add(journal.Compile, "now", key()).Mode = "readonly"
	}
	answer := s.explain(t, "")
	if first := answer.Causes[0]; first.Compiles != 3 || first.Remedy != "run the job once in mode normal" {
		t.Errorf("got %+v", first)
	}
}

func TestRowsFitAndDiffer(t *testing.T) {
	var s story
	for i := range 12 {
		signature := fmt.Sprintf("(%sint%d)", strings.Repeat("array(float64, 2d, C), ", 9), i)
		s.add(journal.Compile, "now", sample.Key("päckage."+strings.Repeat("long_", i%2*20)+"name\x1b", "signature", signature))
	}
	for _, width := range []int{40, 80, 200} {
		text := s.explain(t, "").Text(width, false)
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line) > width+1 || strings.Contains(line, "\x1b") {
				t.Errorf("%q does not fit %d columns", line, width)
			}
		}
		all := titles(s.explain(t, "").Misses, width)
		if slices.Sort(all); len(slices.Compact(all)) != 12 {
			t.Errorf("some of %q look alike", all)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("array(float64, 2d, C)")
	f.Fuzz(func(t *testing.T, text string) {
		arguments(text)
		if got := arguments("(int8, " + text + ")"); len(got) == 0 || got[0] != "int8" {
			t.Fatalf("got %q", got)
		}
	})
}
