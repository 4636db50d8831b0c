// Package lease makes the agents that share a store compile each key once. One wins the key's lease, and shows by
// beats that it lives. The others look at the store until the entry appears, or until one of them must take over.
// They poll, unless the store can wake them.
package lease

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/store"
)

// Timing holds the intervals of leases.
type Timing struct {
	Beat      time.Duration // between a holder's signs of life
	Dead      time.Duration // without one, after which a waiter takes over
	FirstPoll time.Duration // the first pause between looks at a lease
	LastPoll  time.Duration // the longest
}

// A Keeper wins and holds the leases of one agent.
type Keeper struct {
	timing  Timing
	mutex   sync.Mutex
	holders int
	stalled map[string]bool // holders that have kept a waiter of this agent for its whole MaxWait
}

// NewKeeper returns a Keeper that holds no lease.
func NewKeeper(timing Timing) *Keeper { return &Keeper{timing: timing, stalled: map[string]bool{}} }

// NewHolder returns a name for one session to put on its leases: the node's, the agent's pid and a number.
func (k *Keeper) NewHolder() string {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.holders++
	return fmt.Sprintf("%s-%d-%d", host.PIDSpace(), os.Getpid(), k.holders)
}

// diedHere reports whether a holder's agent ran on this node and has ended. A pid means nothing on another node.
func diedHere(holder string) bool {
	rest, here := strings.CutPrefix(holder, host.PIDSpace()+"-")
	text, _, _ := strings.Cut(rest, "-")
	pid, err := strconv.Atoi(text)
	if !here || err != nil || pid <= 0 {
		return false
	}
	stat, err := proc.Find(pid)
	// /proc can hide other users' processes, but signal 0 still finds them.
	return (err != nil || stat.Ended()) && !errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
}

// hasStalled reports whether a holder is overdue now, or ever was.
func (k *Keeper) hasStalled(holder string, overdue bool) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if overdue && holder != "" {
		k.stalled[holder] = true
	}
	return overdue || k.stalled[holder]
}

// A Lease is held, and beats in the background, until End.
type Lease struct {
	held   *store.Lease
	stop   chan struct{}
	ending sync.Once
}

// Other nodes find call cycles from the keys in a beat, so a change in those is shown after at most this long.
const changeCheck = 200 * time.Millisecond

// beat ignores failures, as End does: a lease that is lost or left behind only costs time.
func (l *Lease) beat(interval time.Duration, waitsFor func() []string) {
	var shown []string
	var shownAt time.Time
	for ticks := time.Tick(min(changeCheck, interval)); ; {
		select {
		case <-l.stop:
			return
		case <-ticks:
		}
		if keys := waitsFor(); time.Since(shownAt) >= interval || !slices.Equal(keys, shown) {
			shown, shownAt = keys, time.Now()
			_ = l.held.Beat(keys)
		}
	}
}

// End gives the lease up. With handOver, one waiter takes over; without, waiters that find no entry all compile.
// It does nothing to a Lease that is nil or has ended.
func (l *Lease) End(handOver bool) {
	if l == nil {
		return
	}
	l.ending.Do(func() {
		l.stop <- struct{}{} // no beat is under way once this is received
		if handOver {
			_ = l.held.Orphan()
		} else {
			_ = l.held.Release()
		}
	})
}
