package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/diagnose/bisect"
	"github.com/jitonce/jitonce/internal/ui"
)

// trial runs a command under `jitonce run`, letting it load only the keys in a file.
type trial struct {
	ctx     context.Context
	program []string
	env     []string
	dir     string
	runs    int
}

func newTrial(ctx context.Context, values config.Values, program []string) (*trial, error) {
	t := &trial{ctx: ctx, program: program, env: os.Environ()}
	for _, option := range config.Options() {
		t.env = append(t.env, option.Variable()+"="+values[option.Name].WithPassword())
	}
	// The command may start ranks on other nodes, so try the places that they can see first.
	var err error
	for _, parent := range []string{values.Settings().Store, config.CacheHome(), os.TempDir()} {
		if t.dir, err = os.MkdirTemp(parent, "bisect-"); err == nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("%w; set TMPDIR to a writable directory", err)
}

func (t *trial) close() { _ = os.RemoveAll(t.dir) }

// WithAll implements bisect.Trial.
func (t *trial) WithAll() (bool, []bisect.Served, error) {
	failed, err := t.run("all stored entries", []string{cache.AnyKey.String()})
	if err != nil {
		return false, nil, err
	}
	served, err := bisect.ReadServed(t.list())
	return failed, served, err
}

// With implements bisect.Trial.
func (t *trial) With(entries []bisect.Served) (bool, error) {
	keys := make([]string, len(entries))
	for i, served := range entries {
		keys[i], _, _ = strings.Cut(served.Entry, ".")
	}
	return t.run(fmt.Sprintf("%d of the stored entries", len(keys)), keys)
}

// list is the file of keys that a run may load. Each run has a new one, since NFS can show a file's old contents.
func (t *trial) list() string { return filepath.Join(t.dir, strconv.Itoa(t.runs)) }

func (t *trial) run(with string, keys []string) (failed bool, err error) {
	t.runs++
	self, err := os.Executable()
	if err = errors.Join(err, os.WriteFile(t.list(), []byte(strings.Join(keys, "\n")), 0o600)); err != nil {
		return false, err
	}
	command := exec.CommandContext(t.ctx, self, append([]string{"run", "--"}, t.program...)...)
	command.Env = append(t.env[:len(t.env):len(t.env)], client.OnlyVariable+"="+t.list())
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 10 * time.Second
	err = command.Run()
	if t.ctx.Err() != nil {
		return false, errors.New("interrupted; nothing was set aside")
	}
	if command.ProcessState == nil {
		return false, err
	}
	result := "passed"
	if err != nil {
		result = fmt.Sprintf("failed (%v)", err)
	}
	ui.Say(fmt.Sprintf("run %d, with %s: %s", t.runs, with, result))
	return err != nil, nil
}
