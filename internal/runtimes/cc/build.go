package cc

import (
	"bytes"
	"errors"
	"fmt"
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
	stdin    []byte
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

// A trace is the preprocessor's account of one source.
type trace struct {
	report report
	text   []byte
	err    error
}

// run returns the compiler's exit status. With status 0 the result is whole, but is fit to store only if unfit is nil.
func (b *build) run() (r *result, status int, unfit error) {
	started := time.Now()
	traced := make(chan []trace, 1)
	go func() { traced <- b.traceAll() }()

	output, depfile := filepath.Join(b.scratch, "out", filepath.Base(b.output)), filepath.Join(b.scratch, "depfile")
	if err := os.Mkdir(filepath.Dir(output), 0o700); err != nil {
		<-traced
		return nil, 0, err
	}
	var stdout, stderr bytes.Buffer
	compiler := b.process(b.arguments(output, depfile), &stdout, &stderr)
	status = b.children.status(b.children.run(compiler))
	traces := <-traced

	s := newSurvey(b.command, started)
	r = &result{stdout: stdout.Bytes(), stderr: b.anonymous(stderr.Bytes(), output)}
	if b.links {
		r.stdout = []byte(s.addLibraries(traces[0].report, stdout.String(), b.scratch))
	}
	if status != 0 && b.ranOutOfRoom(stderr.String()) {
		return nil, 0, errors.New("the scratch directory is full")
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
	b.review(s, traces)
	r.inputs = s.inputs
	return r, 0, s.problem
}

// ranOutOfRoom tells a failure that is ours from the program's. The message may be in another language.
func (b *build) ranOutOfRoom(said string) bool {
	filesystem, err := host.FilesystemOf(b.scratch)
	return err != nil || filesystem.NoInodes || filesystem.Total > 0 && filesystem.Free < 1<<20 ||
		strings.Contains(said, "No space left") || strings.Contains(said, "quota exceeded")
}

func (b *build) arguments(output, depfile string) []string {
	arguments := append(slices.Clone(b.words), "-o", output)
	if b.depfile != "" {
		arguments = append(arguments, "-MF", depfile)
		if !b.ownRule {
			arguments = append(arguments, "-MT", ruleMark)
		}
	}
	if b.links {
		arguments = append(arguments, "-Wl,-t")
	}
	return arguments
}

func (b *build) review(s *survey, traces []trace) {
	for i, t := range traces {
		if t.err != nil {
			s.refuse("the compiler could not list its headers: %v", t.err)
			return
		}
		s.addToolchain(t.report)
		if i < len(b.sources) {
			s.addHeaders(i+1, t.report, t.text, b.stdin)
		}
	}
	if b.hasPaths || b.depfile != "" {
		for i := range b.sources {
			s.add(sourceName, place{i + 1, "the source's name"})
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
		arguments := append(slices.Clone(b.compile), "-E", "-v", "-dI", "-w")
		for _, macro := range []string{"__DATE__", "__TIME__", "__TIMESTAMP__"} {
			arguments = append(arguments, fmt.Sprintf(`-D%s="%s"`, macro, timeMarker))
		}
		if s.language != "" {
			arguments = append(arguments, "-x", s.language)
		}
		var text, said bytes.Buffer
		preprocessor := b.process(append(arguments, s.path), &text, &said)
		preprocessor.Env = append(preprocessor.Env, "LC_ALL=C")
		err := b.children.run(preprocessor)
		traces[i] = trace{parseReport(said.String()), text.Bytes(), err}
	}
	return traces
}

func (b *build) process(arguments []string, stdout, stderr *bytes.Buffer) *exec.Cmd {
	process := exec.Command(b.compiler, arguments...)
	process.Env = append(os.Environ(), "TMPDIR="+b.scratch)
	process.Stdin, process.Stdout, process.Stderr = bytes.NewReader(b.stdin), stdout, stderr
	return process
}
