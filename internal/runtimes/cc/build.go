package cc

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// A build is one real compile. It writes to a directory of its own, so that what it stores is surely its own work,
// even if other processes write to the same output.
type build struct {
	*command
	children *children
	local    string // the user's choice of scratch space
	scratch  string
}

// makeScratch takes a directory as a run does, so that a later sweep removes it if this process is killed.
func (b *build) makeScratch() (release func(), err error) {
	node := host.FindScratch(b.local)
	if node.Path == "" {
		return nil, errors.New(node.Warning)
	}
	b.scratch = rundir.NewRun(node.Path)
	held, err := rundir.Hold(b.scratch)
	return func() {
		_ = os.RemoveAll(b.scratch)
		held.Close()
		rundir.Sweep(b.scratch)
	}, err
}

// run returns the compiler's exit status. With status 0 the result is complete, but may be stored only if
// unstorable is nil. A nil result means that the trouble was ours, and the command should run again, uncached.
func (b *build) run() (r *result, status int, unstorable error) {
	started := time.Now()
	b.traced = nil // what a hit's check learnt may be out of date by the end of the compile

	output, depfile := filepath.Join(b.scratch, "out", filepath.Base(b.output)), filepath.Join(b.scratch, "depfile")
	if err := os.Mkdir(filepath.Dir(output), 0o700); err != nil {
		return nil, 0, err
	}
	traced := make(chan []trace, 1)
	go func() { traced <- b.traceAll() }()
	var stdout, stderr bytes.Buffer
	compiler := b.process(b.arguments(output, depfile), &stdout, &stderr)
	status = b.children.status(b.children.run(compiler))
	traces := <-traced

	rec := newRecorder(b.command, started)
	r = &result{stdout: stdout.Bytes(), stderr: b.removeNames(stderr.Bytes(), output)}
	if b.links {
		r.stdout = []byte(rec.addLibraries(traces[0].report, stdout.String(), b.scratch))
	}
	if status != 0 && b.ranOutOfRoom(stderr.String()) {
		return nil, 0, errors.New("the scratch directory is full")
	} else if status != 0 && b.base.path != "" && strings.Contains(stderr.String(), "-prefix-map") {
		return nil, 0, hiddenInput{errors.New("the compiler cannot leave the build directory out of its output, as GCC 8 and Clang 10 can")}
	} else if status != 0 {
		return r, status, errors.New("the compile failed")
	}
	var err error
	if r.output, err = os.ReadFile(output); err == nil && b.depfile != "" {
		r.depfile, err = os.ReadFile(depfile)
	}
	if err != nil {
		return nil, 0, err
	}
	r.depfile = []byte(b.base.hideIn(string(r.depfile)))
	b.recordTraces(rec, traces, r.output)
	rec.pinIf(string(r.output))
	r.inputs = rec.inputs
	return r, 0, rec.problem
}

// ranOutOfRoom reports whether a compile failed because the scratch directory is full, and not because of its source.
// The compiler's message may be translated, so it also looks at the filesystem.
func (b *build) ranOutOfRoom(messages string) bool {
	filesystem, err := host.FilesystemOf(b.scratch)
	return err != nil || filesystem.LacksRoom(1<<20) ||
		strings.Contains(messages, "No space left") || strings.Contains(messages, "quota exceeded")
}

func (b *build) arguments(output, depfile string) []string {
	arguments := append(slices.Clone(b.words), "-o", output)
	if b.depfile != "" {
		arguments = append(arguments, "-MF", depfile)
		if !b.quotesTarget {
			arguments = append(arguments, "-MT", ruleMark)
		}
	}
	if b.links {
		arguments = append(arguments, "-Wl,-t")
	}
	return arguments
}

func (b *build) recordTraces(rec *recorder, traces []trace, output []byte) {
	for i, t := range traces {
		if t.err != nil {
			rec.refuse("the compiler could not list its headers: %v", t.err)
			return
		}
		rec.addToolchain(t.report)
		rec.pinToolchain(t.report)
		if i < len(b.sources) {
			rec.addHeaders(i+1, t, output)
		}
	}
	for _, path := range b.objects {
		rec.refuseIncomplete(path)
	}
	if b.showsInDebugInfo() || b.depfile != "" {
		for i := range b.sources {
			rec.add(sourceName, location{i + 1, "the source's name"})
		}
	}
}

func (b *build) traceAll() []trace {
	sources := b.sources
	if len(sources) == 0 {
		sources = []source{{os.DevNull, "c"}}
	}
	traces := make([]trace, len(sources))
	for i, s := range sources {
		traces[i] = b.trace(s, b.children.run)
	}
	return traces
}

func (b *build) process(arguments []string, stdout, stderr *bytes.Buffer) *exec.Cmd {
	process := exec.Command(b.compiler, arguments...)
	process.Env = append(os.Environ(), "TMPDIR="+b.scratch)
	process.Stdin, process.Stdout, process.Stderr = bytes.NewReader(b.stdin), stdout, stderr
	return process
}
