package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/config"
)

// limitVariable lets a test shorten the limit.
const limitVariable = config.InternalPrefix + "TRIAL_LIMIT"

// Limit is how long one process may take. It allows for a first import of PyTorch from a busy cluster filesystem.
func Limit() time.Duration {
	limit, _ := time.ParseDuration(os.Getenv(limitVariable))
	return cmp.Or(limit, 2*time.Minute)
}

// A process is what one run of a kernel showed.
type process struct {
	failure      string // why it gave no right answer
	warning      string // the first from jitonce
	remark       string // why the hooks are missing
	onlyImported bool
	requests     []request
}

// A request is a line of `jitonce run --verbose`. Unlike a journal, those are whole when the process ends.
type request struct {
	runtime string
	hit     bool
	reason  string
}

func (b *Bench) run(ctx context.Context, kernel Kernel, mode config.Mode) (p process) {
	work, err := os.MkdirTemp(b.dir, "process-")
	if err != nil {
		return process{failure: err.Error()}
	}
	stdout, stderr, err := b.execute(ctx, work, mode, kernel.command(b, work))

	requestLine := regexp.MustCompile(`^(hit|compile|bypass) (\S+) "(?:.*?[:;] (.*))?`)
	var others []string
	for line := range strings.SplitSeq(stderr, "\n") {
		text, ours := strings.CutPrefix(line, "jitonce: ")
		switch match := requestLine.FindStringSubmatch(text); {
		case !ours:
			others = append(others, line)
		case match != nil:
			p.requests = append(p.requests, request{runtime: match[2], hit: match[1] == "hit", reason: match[3]})
		case !slices.Contains(b.usual, line):
			p.warning = cmp.Or(p.warning, text)
		}
	}

	p.remark = field(stdout, "remark")
	switch answer := field(stdout, "answer"); {
	case err != nil:
		p.failure = Explain(err, cmp.Or(strings.TrimSpace(strings.Join(others, "\n")), p.warning))
	case answer == "":
		p.failure = "it ended without a result"
	case answer == "None":
		p.onlyImported = true
	case answer != rightAnswer:
		p.failure = fmt.Sprintf("its result was %s instead of %s", answer, rightAnswer)
	}
	return p
}

// field finds a kernel's line among whatever a wrapper or a runtime has printed.
func field(output, name string) string {
	_, rest, _ := strings.Cut("\n"+output, "\n"+name+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Explain adds to a process's error the last line of its stderr, which is where Python names an exception.
func Explain(err error, stderr string) string {
	const longest = 300
	stderr = strings.TrimSpace(stderr)
	if last := strings.TrimSpace(stderr[strings.LastIndexByte(stderr, '\n')+1:]); last != "" {
		return fmt.Sprintf("%.*s (%v)", longest, last, err)
	}
	return err.Error()
}

// execute runs a program under `jitonce run`. It keeps the working directory, by which pyenv chooses a Python.
func (b *Bench) execute(ctx context.Context, work string, mode config.Mode, program []string) (stdout, stderr string, err error) {
	arguments := slices.Concat([]string{b.binary, "run", "--mode=" + string(mode)}, b.flags, []string{"--"}, program)
	// Files, unlike pipes, do not make us wait for a daemon that the program has started.
	var outputs [2]*os.File
	for i := range outputs {
		if outputs[i], err = os.CreateTemp(work, "output-"); err != nil {
			return "", "", err
		}
		defer outputs[i].Close()
	}
	err = Run(ctx, arguments, b.environment, outputs[0], outputs[1])
	return tail(outputs[0]), tail(outputs[1]), err
}

func tail(file *os.File) string {
	const most = 1 << 20
	size, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(size-most, 0), most))
	return string(text)
}

// Run runs a command for at most Limit. It gets a process group of its own, so that a time-out ends a wrapper's
// children with the wrapper, and nothing else.
func Run(ctx context.Context, arguments, environment []string, stdout, stderr io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, Limit())
	defer cancel()
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Env, command.Stdout, command.Stderr = environment, stdout, stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it did not end within %v", Limit())
	default:
		return err
	}
}
