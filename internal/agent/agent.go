// Package agent is the process that serves one user's programs in one job step on one node.
//
// Serve accepts connections. The first frame of each is a hello, which names a program (admit.go, program.go).
// A Conn then reads the program's requests one at a time (conn.go), and answers them from the cache (verbs.go).
// Packing, trimming and sweeping go on beside them (upkeep.go). The agent exits soon after its last program.
//
// The agent knows no runtime. One that needs verbs of its own brings them as an Extension.
package agent

import (
	"errors"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/agent/agentlog"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/diagnose/hang"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

const (
	// idleTimeout is how long the agent stays after its last program, since a job script often starts another.
	idleTimeout    = 2 * time.Second
	repairInterval = 2 * time.Second
	retryDelay     = 50 * time.Millisecond
	// shutdownTimeout bounds the work done on the way out, which a hung store would make endless.
	shutdownTimeout = 4 * time.Second
)

// An agent lives as long as it has a connection, or a program to watch.
type agent struct {
	cache      *cache.Cache
	scratch    string
	socket     string
	socketFile os.FileInfo
	extensions []Extension
	hangs      hang.Watcher
	upkeep     *upkeep
	backup     rundir.Backup
	capacity   *capacity

	mutex     sync.Mutex
	busy      int // counts the calls of keepAlive that have not returned
	idleSince time.Time
	wentIdle  signal
	programs  map[int]*Program
	runs      map[string]string // for each parent of runs' directories, one run in it: where to sweep
}

// Serve runs an agent on a socket that already listens at path. It returns once the agent has been idle for a while.
func Serve(socket *os.File, path string, timing cache.Timing, extensions []Extension) error {
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	socket.Close()
	defer listener.Close()
	scratch := filepath.Dir(filepath.Dir(path))
	agentlog.Start(scratch)
	a := &agent{
		cache: cache.New(scratch, timing), scratch: scratch, socket: path, extensions: extensions, capacity: newCapacity(),
		programs: map[int]*Program{}, runs: map[string]string{}, idleSince: time.Now(),
		wentIdle: newSignal(), upkeep: newUpkeep(),
	}
	a.socketFile, _ = os.Lstat(path)
	a.startUpkeep()
	go a.repairScratch()
	go a.accept(listener.(*net.UnixListener))
	if os.Getenv(client.StayVariable) != "" {
		select {} // It ends with its container.
	}

	a.waitUntilIdle()
	client.RemoveSocket(path, a.socketFile)
	time.Sleep(retryDelay) // A client may have connected just before the socket went, and is still served.
	a.waitUntilIdle()
	a.shutDown()
	a.waitUntilIdle()
	return nil
}

func (a *agent) accept(listener *net.UnixListener) {
	for {
		connection, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // The agent is out of descriptors, until a client leaves.
			log.Printf("cannot accept a connection: %v", err)
			time.Sleep(retryDelay)
			continue
		}
		greeted := a.capacity.beginGreeting()
		a.keepAlive(func() { a.admit(connection, greeted) })
	}
}

// keepAlive runs work in the background. The agent stays until it returns.
func (a *agent) keepAlive(work func()) {
	a.mutex.Lock()
	a.busy++
	a.mutex.Unlock()
	go func() {
		work()
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.busy--; a.busy == 0 {
			a.idleSince = time.Now()
			a.wentIdle.notify()
		}
	}()
}

// waitUntilIdle returns once the agent has had nothing to do for idleTimeout.
func (a *agent) waitUntilIdle() {
	for {
		a.mutex.Lock()
		busy, left := a.busy > 0, idleTimeout-time.Since(a.idleSince)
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

// A signal wakes one goroutine. If none is waiting, the next one to wait wakes at once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
