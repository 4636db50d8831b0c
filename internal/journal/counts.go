package journal

import (
	"slices"
	"strings"
)

// Counts sums up events.
type Counts struct {
	Hits             int     `json:"hits"`
	Compiles         int     `json:"compiles"`
	Waits            int     `json:"waits"`
	Bypasses         int     `json:"bypasses"`
	SecondsSaved     float64 `json:"seconds_saved"`
	SecondsCompiling float64 `json:"seconds_compiling"`
	SecondsWaiting   float64 `json:"seconds_waiting"`
}

// Add counts an event that IsKernel.
func (c *Counts) Add(event Event) {
	times := 1 + event.Repeats
	switch {
	case event.Kind == Hit:
		c.Hits += times
		c.SecondsSaved += max(event.Saved-event.Seconds, 0) * float64(times)
	case !event.IsBypass():
		c.Compiles++
		c.SecondsCompiling += event.Seconds
	default:
		c.Bypasses += times
		c.SecondsCompiling += event.Seconds * float64(times)
	}
	if event.Waited > 0 {
		c.Waits += times
		c.SecondsWaiting += event.Waited * float64(times)
	}
}

// HelperCounts sums up the events about helpers. The time that they take is already part of their kernels'.
type HelperCounts struct {
	Hits         int     `json:"hits"`
	Compiles     int     `json:"compiles"`
	SecondsSaved float64 `json:"seconds_saved"`
}

// Add counts an event if it is about a helper, and returns the seconds that it saved.
func (h *HelperCounts) Add(event Event) (saved float64) {
	if !IsHelper(event.Runtime) || !isRequest(event) {
		return 0
	}
	var one Counts
	one.Add(event)
	h.Hits += one.Hits
	h.Compiles += one.Compiles + one.Bypasses
	h.SecondsSaved += one.SecondsSaved
	return one.SecondsSaved
}

// IsKernel reports whether an event is the load or compile of what its runtime would itself count as a kernel.
func IsKernel(event Event) bool {
	_, part := Owner(event.Runtime)
	return !part && isRequest(event)
}

func isRequest(event Event) bool {
	return event.Kind == Hit || event.Kind == Compile || event.Kind == Bypass
}

// IsHelper reports whether a runtime's name is NAME-helper. Its entries are pieces that NAME builds into its kernels,
// such as Numba's implementation of np.mean. One kernel may need hundreds, so people see only their sum.
func IsHelper(runtime string) bool { return strings.HasSuffix(runtime, helperSuffix) }

const helperSuffix = "-helper"

// Owner returns the runtime that an entry counts under. A runtime NAME-wrapper has entries that only complete a kernel
// of NAME, such as the loop around a Numba gufunc. Neither those nor helpers are kernels, but only parts of them.
func Owner(runtime string) (owner string, part bool) {
	if owner, part = strings.CutSuffix(runtime, helperSuffix); part {
		return owner, true
	}
	return strings.CutSuffix(runtime, "-wrapper")
}

// Signature tells apart, for people, the kernels that share a name. Most runtimes have none.
func Signature(parts map[string]string) string { return WithoutDigest(parts["signature"]) }

// WithoutDigest drops the words of a key's part that are hashes.
func WithoutDigest(text string) string {
	const shortest = 16
	return strings.Join(slices.DeleteFunc(strings.Split(text, " "), func(word string) bool {
		return len(word) >= shortest && strings.Trim(word, "0123456789abcdef") == "" && strings.Trim(word, "0123456789") != ""
	}), " ")
}
