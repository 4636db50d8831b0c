package cc

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// children runs compilers, and passes on the signals that would have ended one.
type children struct {
	signals  chan os.Signal
	mutex    sync.Mutex
	started  []*os.Process
	received syscall.Signal
}

func newChildren() *children {
	c := &children{signals: make(chan os.Signal, 1)}
	for _, number := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(number) {
			signal.Notify(c.signals, number)
		}
	}
	go func() {
		for number := range c.signals {
			c.mutex.Lock()
			c.received, _ = number.(syscall.Signal)
			for _, process := range c.started {
				_ = process.Signal(number) // it may have ended
			}
			c.mutex.Unlock()
		}
	}()
	return c
}

func (c *children) close() {
	signal.Stop(c.signals)
	close(c.signals)
}

func (c *children) run(process *exec.Cmd) error {
	c.mutex.Lock()
	err := errors.New("interrupted")
	if c.received == 0 {
		if err = process.Start(); err == nil {
			c.started = append(c.started, process.Process)
		}
	}
	c.mutex.Unlock()
	if err != nil {
		return err
	}
	return process.Wait()
}

func (c *children) interrupted() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.received != 0
}

// status turns what run returned into an exit status, as a shell does.
func (c *children) status(err error) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var exit *exec.ExitError
	switch {
	case c.received != 0:
		return 128 + int(c.received)
	case err == nil:
		return 0
	case !errors.As(err, &exit):
		return statusCannotRun
	}
	if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal())
	}
	return exit.ExitCode()
}
