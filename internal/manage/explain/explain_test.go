package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
)

func key(pairs ...string) entry.Key { return sample.Key("m.f", pairs...) }

func hoursAgo(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }

func expect(t *testing.T, s sample.Store, cause Cause, why string, events ...journal.Event) {
	t.Helper()
	s.Record(events...)
	answer, err := Job(journal.Scope{Job: "now"}, "f", s.History(), []*inventory.Inventory{s.Inventory()})
	if err != nil || len(answer.Misses) != 1 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if miss := answer.Misses[0]; miss.Cause != cause || !strings.HasPrefix(strings.Join(miss.Why, " | ")+"$", why) {
		t.Errorf("got %s %q, want %s %q", miss.Cause, miss.Why, cause, why)
	}
}

func compiled(k entry.Key) journal.Event {
	return sample.Event(journal.Compile, "now", time.Now(), k, 7)
}

func TestChanges(t *testing.T) {
	const hashA, hashB = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa1", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa2"
	for why, keys := range map[string][]entry.Key{ // the stored ones, oldest first, and then today's
		"global `T` changed$":                       {key("global T", hashA), key("global T", hashB)},
		"global `T` changed from 2 to 3$":           {key("global T", "1"), key("global T", "2"), key("global T", "3")},
		"its code was edited$":                      {key("code", hashA, "global A", "1"), key("code", hashB, "global B", "1")},
		"`n.h` has gone$":                           {key(), key("changed files 1", "`n.h` has gone "+hashA)},
		"`m.h` changed$":                            {key("changed files 1", "`n.h` changed "+hashA), key("changed files 1", `"m.h" `+hashB)},
		"its flags gained `-O3 -g` and lost `-O2`$": {key("flags", `["-O2" "-c"]`), key("flags", `["-O3" "-c" "-g"]`)},
		"another CPU: znver3, not haswell$":         {key("cpu", "linux haswell 0a"), key("cpu", "linux znver3 0b")},
		"new signature: argument 2 is array(float32, 1d, C), not int8$": {
			key("signature", "(array(float64, 2d, C), int8) "+hashA), key("signature", "(array(float64, 2d, C), array(float32, 1d, C))"),
		},
		"option `nogil` is new: True$":             {key(), key("option nogil", "True")},
		"another CPU flavour: arm64, not x86-64":   {key("cpu", "a"), key("cpu", "b", entry.PartFlavour, "arm64")},
		"the version of numba changed from 1 to 2": {key("version numba", "1"), key("version numba", "2")},
		"new signature (f4); the nearest":          {key("signature", "(f8) "+hashA), key("signature", "(f4) "+hashB)},
		"`a` changed from 1 to 2$":                 {key("a", "1", "b", "2"), key("a", "1", "b", "1"), key("a", "2", "b", "2")},
		"`a` changed from 1 to 2 | `b` changed": {
			key("signature", "(f8)", "a", "1", "b", "1"), key("signature", "(f4)", "a", "2", "b", "2"), key("signature", "(f8)", "a", "2", "b", "2"),
		},
	} {
		s := sample.New(t.TempDir())
		for i, stored := range keys[:len(keys)-1] {
			s.Add(entry.Meta{Key: stored, Created: hoursAgo(10 - i)}, nil)
		}
		expect(t, s, Changed, why, compiled(keys[len(keys)-1]))
	}
}

func TestANoteIsComparedWithThePartThatItBecame(t *testing.T) {
	s := sample.New(t.TempDir())
	s.Add(entry.Meta{Key: key(), Notes: map[string]string{"overload m.g": "1", "overload m.h": "1"}, Created: hoursAgo(1)}, nil)
	expect(t, s, Changed, "overload `m.g` was edited, or something that it uses changed$", compiled(key("overload m.g", "2")))
}

func TestLaterEntriesExplainNothing(t *testing.T) {
	s := sample.New(t.TempDir())
	s.Add(entry.Meta{Key: key("a", "1"), Created: hoursAgo(-1)}, nil)
	expect(t, s, New, "first compile", compiled(key("a", "2")))
}

func TestCausesThatOnlyJournalsKnow(t *testing.T) {
	fresh := func() sample.Store { return sample.New(t.TempDir()) }
	earlier := func(kind journal.Kind, mode, reason string) journal.Event {
		event := sample.Event(kind, "then", hoursAgo(1), key(), 5)
		event.Mode, event.Reason = mode, reason
		return event
	}
	today := func(reason, notKept string) journal.Event {
		event := compiled(key())
		if event.Reason, event.NotKept = reason, notKept; notKept != "" {
			event.Entry = ""
		}
		return event
	}
	bypass := today("it holds a pointer", "")
	bypass.Kind = journal.Bypass

	expect(t, fresh(), Evicted, "evicted", earlier(journal.Hit, "normal", ""), today("", ""))
	expect(t, fresh(), Changed, "salt changed", earlier(journal.Compile, "normal", ""), compiled(key(entry.PartSalt, "x")))
	expect(t, fresh(), Unshared, "job then compiled it in mode readonly", earlier(journal.Compile, "readonly", ""), today("", ""))
	expect(t, fresh(), Unusable, "its entry was set aside: it crashed$", earlier(journal.Revoked, "normal", "it crashed"), today("", ""))
	expect(t, fresh(), Unusable, "the entry is damaged$", earlier(journal.Compile, "normal", ""), today("the entry is damaged", ""))
	expect(t, fresh(), Uncachable, "not stored: it failed$", today("", "it failed"))
	expect(t, fresh(), Uncachable, "cannot be cached: it holds a pointer$", bypass, bypass)
	expect(t, fresh(), New, "first compile: no entry has its name | compiled again: a peer stalled$", today("", ""), today("a peer stalled", ""))
}

func FuzzQuotedWords(f *testing.F) {
	f.Add(`-DA="b c"`, "-O2")
	f.Fuzz(func(t *testing.T, first, second string) {
		quotedWords(first)
		want := []string{first, second}
		if got := quotedWords(fmt.Sprintf("%q", want)); !slices.Equal(got, want) && !strings.Contains(first+second, "\x00") {
			t.Fatalf("%q became %q", want, got)
		}
	})
}
