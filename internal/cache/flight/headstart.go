package flight

import (
	"context"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
)

// history is what a member's earlier compiles say about the head start that it should get.
type history struct {
	aheadOf *Flight       // the flight whose followers are being held for it
	longest time.Duration // of its compiles, which is about what a new leader would cost
	unused  int           // head starts in a row that ran out, as they do when ranks meet after each compile
}

// Land ends a flight whose compile took cost and has been stored.
//
// A process's first compile also pays to start its compiler. To pay that once, the followers are held a little longer,
// until the leader asks for its next kernel and so leads that one too. Only those who need this kernel are held,
// so a kernel that one rank alone needs is never delayed. Each head start that goes unused halves the next,
// down to an eighth of the compile's time.
func (f *Flight) Land(cost time.Duration) {
	m, most := f.leader, f.leader.table.headStart
	m.EndHeadStart()
	f.stopCompiling(Published)
	m.locked(func() {
		f.landed, m.stalled, m.aheadOf, m.longest = true, false, f, max(m.longest, cost)
		time.AfterFunc(max(min(m.longest/2, most)>>m.unused, min(cost/8, most)), func() {
			m.locked(func() {
				if m.aheadOf == f {
					m.aheadOf, m.unused = nil, m.unused+1
				}
			})
			f.End(Published)
		})
	})
}

// EndHeadStart wakes the followers that are being held for this member, if any are.
func (m *Member) EndHeadStart() {
	var f *Flight
	m.locked(func() {
		if f = m.aheadOf; f != nil {
			m.aheadOf, m.unused = nil, 0
		}
	})
	f.End(Published)
}

// StayBehind holds a member that has never compiled, while another process has a head start from compiling this key.
// Without it, a late arrival would find the entry on the node, and overtake the leader.
func (m *Member) StayBehind(ctx context.Context, key entry.Digest) {
	var done chan struct{}
	m.locked(func() {
		if f := m.table.flights[flightName{m.store, key}]; f != nil && f.landed && f.leader.pid != m.pid && m.longest == 0 {
			done = f.done
		}
	})
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
