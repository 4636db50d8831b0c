// Package agent is the process that serves one user's programs in one job step on one node.
package agent

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/pocl"
)

const (
	linger = 2 * time.Second // after the last program, for a script's next one
	moment = 50 * time.Millisecond
	// partingLimit bounds the work done on the way out, which a hung store would make endless.
	partingLimit = 4 * time.Second
)

// An Agent lives as long as it has a connection or a program to watch.
type Agent struct {
	cache   *cache.Cache
	scratch string
	socket  string

	poclThreads pocl.Threads

	mutex     sync.Mutex
	busy      int
	idleSince time.Time
	wentIdle  bell
	programs  map[int]*program
	runs      map[string]string // a run's directory, for each parent of such directories
	upkeep    upkeep
}

// Serve runs an agent on a socket that already listens at path, until it has been idle for a moment.
func Serve(socket *os.File, path string, timing cache.Timing) error {
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	socket.Close()
	defer listener.Close()
	scratch := filepath.Dir(filepath.Dir(path))
	a := &Agent{
		cache: cache.New(scratch, timing), scratch: scratch, socket: path, idleSince: time.Now(),
		programs: map[int]*program{}, runs: map[string]string{},
		wentIdle: newBell(), upkeep: upkeep{requested: newBell(), closed: newBell()},
	}
	bound, _ := os.Lstat(path)
	go a.keepUpInLulls()
	go a.accept(listener.(*net.UnixListener))

	a.waitUntilIdle()
	a.withdraw(bound)
	time.Sleep(moment) // for whoever connected just before that
	a.waitUntilIdle()
	a.part()
	a.waitUntilIdle()
	return nil
}

func (a *Agent) accept(listener *net.UnixListener) {
	for {
		connection, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, until a client leaves
			time.Sleep(moment)
			continue
		}
		a.keepAlive(func() { a.admit(connection) })
	}
}

// keepAlive runs work in the background. The agent stays until it returns.
func (a *Agent) keepAlive(work func()) {
	a.mutex.Lock()
	a.busy++
	a.mutex.Unlock()
	go func() {
		work()
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.busy--; a.busy == 0 {
			a.idleSince = time.Now()
			a.wentIdle.ring()
		}
	}()
}

func (a *Agent) waitUntilIdle() {
	for {
		a.mutex.Lock()
		busy, left := a.busy > 0, linger-time.Since(a.idleSince)
		a.mutex.Unlock()
		switch {
		case busy:
			<-a.wentIdle
		case left > 0:
			time.Sleep(left)
		default:
			return
		}
	}
}

// A bell keeps one ring for whoever listens next.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// withdraw removes the socket, unless the name is by now another agent's.
func (a *Agent) withdraw(bound os.FileInfo) {
	isOurs := func() bool {
		now, err := os.Lstat(a.socket)
		return err == nil && bound != nil && os.SameFile(now, bound)
	}
	if !isOurs() {
		return
	}
	if door, err := client.OpenDoor(a.socket); err == nil {
		defer door.Close()
		if door.Lock() == nil && isOurs() {
			_ = os.Remove(a.socket)
		}
	}
}
