package launch

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func edited(pairs []string, value string) []string {
	e := NewEnvironment(pairs)
	e.Set("CACHE", value)
	e.Set("FRESH", value)
	e.Prepend("LIST", "/ours", ":")
	e.Append("NEW_LIST", "/ours", " ")
	return e.Pairs()
}

func FuzzARunInsideARunStartsFromTheUsersEnvironment(f *testing.F) {
	f.Add("/theirs:/a b&c=%", "set 1 2", "")
	f.Add("", "", "LIST=list+%3A&CACHE=set")
	f.Fuzz(func(t *testing.T, theirs, ours, junk string) {
		NewEnvironment([]string{undoVariable + "=" + junk}).Pairs()
		if theirs == "" || strings.Contains(theirs, "/ours") {
			return
		}
		user := []string{"CACHE=" + theirs, "LIST=" + theirs}
		undone := NewEnvironment(edited(edited(user, "outer"), ours)).Pairs()
		if !maps.Equal(split(undone), split(user)) {
			t.Fatalf("%q became %q", user, undone)
		}
	})
}

func TestWhatTheUserSetInsideARunIsKept(t *testing.T) {
	inside := append([]string{"CACHE=/mine", "LIST=/mine:/ours"}, edited(nil, "/private")...)
	if got := NewEnvironment(inside).Pairs(); split(got)["CACHE"] != "/mine" || !slices.Contains(got, "LIST=/mine") {
		t.Fatal(got)
	}
}
