package explain

import (
	"slices"
	"strings"
)

// lacksMark is the reason that Numba's hooks give for a function that mode `marked` leaves out.
const lacksMark = "it lacks cache=True"

const (
	nothingToDo    = "nothing to do, since later runs load the result"
	passAsArgument = "pass that value as an argument"
	ifItVaries     = "if it varies from run to run, pass it as an argument"
	askDoctor      = "if that happens again, run `jitonce doctor`"
	askManual      = "the manual's page for the runtime says what it can store"
)

// remedyFor chooses advice by the words of a reason, which an adapter or the agent wrote, perhaps in an older release.
func remedyFor(reason, otherwise string) string {
	for _, rule := range []struct {
		words  []string
		remedy string
	}{
		{[]string{"JITONCE_MAX_WAIT"}, "raise `--max-wait`"},
		{[]string{"mode readonly", "mode rank0"}, "run the job once in mode normal"},
		{[]string{"before jitonce was enabled"}, "enable jitonce before that import, or use `jitonce run`"},
		{[]string{"first process stores it", "a peer stored it first", "call cycle"}, nothingToDo},
		{[]string{"only with cache=True"}, "add `cache=True`"},
		{[]string{"callback"}, "move the callback out of the costly function"},
		{[]string{"a stencil at each call"}, "call it from a function with `@njit`"},
		{[]string{"in object mode"}, "move its loops into functions with `@njit`"},
		{[]string{"may read a file", "may draw random", "may look up a name"}, "do that before the compile, and keep the result in a global"},
		{[]string{"changed during the", "changed after this"}, "change it before the first compile"},
		{[]string{"it refers to", "it holds", "new in every run", "differ only in their data"}, passAsArgument},
		{[]string{"recompile()"}, "leave that call out, since a changed function gets a new entry anyway"},
		{[]string{" is set"}, "unset it when you no longer need it"},
		{[]string{"could be written", "on this node"}, "run `jitonce doctor`"},
	} {
		if hasAny(reason, rule.words...) {
			return rule.remedy
		}
	}
	return otherwise
}

func hasAny(reason string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(reason, phrase) })
}
