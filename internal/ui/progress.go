package ui

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress shows how far long work has come. A nil one shows nothing, and several goroutines may share one.
type Progress struct {
	out      io.Writer
	terminal bool

	mutex       sync.Mutex
	stage       string
	done, total int
	due         time.Time
	drawn       bool
}

// NewProgress redraws one line on a terminal, and adds a line now and then to a log. Quick work shows nothing.
func NewProgress(out io.Writer) *Progress {
	p := &Progress{out: out, terminal: IsTerminal(out)}
	p.due = time.Now().Add(p.interval())
	return p
}

func (p *Progress) interval() time.Duration {
	if p.terminal {
		return 200 * time.Millisecond
	}
	return 30 * time.Second
}

// Stage starts counting anew. A total of zero is unknown.
func (p *Progress) Stage(name string, total int) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.stage, p.done, p.total = name, 0, total
}

// Add counts finished work.
func (p *Progress) Add(n int) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.done += n; time.Now().Before(p.due) {
		return
	}
	p.due = time.Now().Add(p.interval())
	line := fmt.Sprintf("jitonce: %s: %d", p.stage, p.done)
	if p.total > 0 {
		line += fmt.Sprintf(" of %d", p.total)
	}
	if p.drawn = p.terminal; p.terminal {
		fmt.Fprint(p.out, "\r"+line+"\x1b[K")
	} else {
		fmt.Fprintln(p.out, line)
	}
}

// Clear takes the line off the terminal, to make way for other output.
func (p *Progress) Clear() {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.drawn = false
	}
}
