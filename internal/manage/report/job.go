// Package report draws one job as a page that needs no script, font or network.
package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
)

type activity int

// In the order in which they are drawn: what is nested in a compile goes on top of it.
const (
	compiling activity = iota
	waiting
	loading
	activities
)

// A span is a stretch of a process's time, in seconds since the job's origin.
type span struct {
	from, to float64
	activity activity
	kernel   *Kernel
}

type processName struct {
	node, step, task, rank string
	pid                    int
}

type process struct {
	processName
	spans []span
	outer []span // its requests so far that are not nested in another
}

// A Kernel is all that a job did with one key.
type Kernel struct {
	Runtime   string  `json:"runtime"`
	Name      string  `json:"name"`
	Signature string  `json:"signature,omitempty"`
	Seconds   float64 `json:"seconds"` // of its longest compile, in this job or the one that stored it
	journal.Counts

	compiler *process // the first of this job's to compile it
}

// A Job is what the page shows.
type Job struct {
	ID      string
	Started time.Time
	journal.Counts
	Helpers  journal.HelperCounts
	Commands journal.Commands

	secondsBypassing float64 // a part of SecondsCompiling

	origin    time.Time
	processes map[processName]*process
	kernels   map[[3]string]*Kernel
}

// NewJob returns a job to Add events to.
func NewJob(id string) *Job {
	return &Job{ID: id, processes: map[processName]*process{}, kernels: map[[3]string]*Kernel{}}
}

// Add takes each process's events in the order in which they ended.
func (j *Job) Add(event journal.Event) {
	if j.origin.IsZero() {
		j.origin, j.Started = event.Time, event.Time
	}
	if event.Time.Before(j.Started) {
		j.Started = event.Time
	}
	j.Commands.Add(event)
	if !journal.IsKernel(event) {
		j.SecondsSaved += j.Helpers.Add(event)
		return
	}
	name := processName{event.Node, event.Step, event.Task, event.Rank, event.PID}
	if j.processes[name] == nil {
		j.processes[name] = &process{processName: name}
	}
	id := [3]string{event.Runtime, event.Name, event.Key}
	if j.kernels[id] == nil {
		j.kernels[id] = &Kernel{Runtime: event.Runtime, Name: event.Name}
	}
	p, kernel := j.processes[name], j.kernels[id]
	j.Counts.Add(event)
	kernel.Add(event)
	if event.IsBypass() {
		j.secondsBypassing += event.Seconds * float64(1+event.Repeats)
	}
	if event.Kind == journal.Hit {
		kernel.Seconds = max(kernel.Seconds, event.Saved)
	} else {
		kernel.Seconds, kernel.Signature = max(kernel.Seconds, event.Seconds), journal.Signature(event.Parts)
		kernel.compiler = cmp.Or(kernel.compiler, p)
	}
	p.add(event, event.Time.Sub(j.origin).Seconds(), kernel)
}

// add turns an event into spans. A compile's event leaves out the time of the kernels nested in it, but its bar
// must cover them. They ended first, so they are the latest requests in p.outer, and their time is added back.
func (p *process) add(event journal.Event, asked float64, kernel *Kernel) {
	answered := asked + max(event.Waited, 0)
	ended := answered + max(event.Seconds, 0)
	for last := len(p.outer) - 1; last >= 0 && p.outer[last].from > answered; last-- {
		ended += p.outer[last].to - p.outer[last].from
		p.outer = p.outer[:last]
	}
	p.outer = append(p.outer, span{from: asked, to: ended})
	if answered > asked {
		p.spans = append(p.spans, span{asked, answered, waiting, kernel})
	}
	if event.Kind == journal.Hit {
		p.spans = append(p.spans, span{answered, ended, loading, kernel})
	} else {
		p.spans = append(p.spans, span{answered, ended, compiling, kernel})
	}
}

// Kernels lists the kernels, costliest first.
func (j *Job) Kernels() []*Kernel {
	kernels := slices.AppendSeq([]*Kernel{}, maps.Values(j.kernels))
	slices.SortFunc(kernels, func(a, b *Kernel) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Signature, b.Signature))
	})
	return kernels
}

// nodes lists each node's processes.
func (j *Job) nodes() (nodes [][]*process) {
	all := slices.SortedFunc(maps.Values(j.processes), func(a, b *process) int {
		return cmp.Or(byNumber(a.node, b.node), byNumber(a.step, b.step), byNumber(a.task, b.task), byNumber(a.rank, b.rank), cmp.Compare(a.pid, b.pid))
	})
	for i, p := range all {
		if i == 0 || p.node != all[i-1].node {
			nodes = append(nodes, nil)
		}
		nodes[len(nodes)-1] = append(nodes[len(nodes)-1], p)
	}
	return nodes
}

// byNumber puts node9 before node10.
func byNumber(a, b string) int {
	const digits = "0123456789"
	stem := func(name string) string { return strings.TrimRight(shortHost(name), digits) }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func shortHost(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}

func (p *process) String() string {
	who := "pid " + strconv.Itoa(p.pid)
	if p.task != "" {
		who = "task " + p.task
	}
	if p.rank != "" && p.task != "" {
		who += " rank " + p.rank
	} else if p.rank != "" {
		who = "rank " + p.rank
	}
	return shortHost(p.node) + " " + who
}
