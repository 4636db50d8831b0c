package flight

import (
	"slices"

	"github.com/jitonce/jitonce/internal/store"
)

// Compiles nest, since a kernel's callees are compiled during its own compile. If f and g call each other, one process
// may begin with f and another with g, and each would then wait for the other for ever. So every member knows the chain
// of keys that it waits for, and shows it to other nodes in its leases. A member that finds a key of its own
// in its chain stops waiting, and compiles for itself.

// WaitsFor returns the chain of the flight's leader.
func (f *Flight) WaitsFor() (keys []string) {
	f.leader.locked(func() { keys = f.leader.chain() })
	return keys
}

// WaitElsewhere says which keys the leader waits for in a store; nil means none. It reports whether that is a cycle.
func (f *Flight) WaitElsewhere(keys []string) (inCycle bool) {
	f.leader.locked(func() { f.leader.elsewhere, f.slow = keys, f.slow || keys != nil })
	return f.leader.leaveCycle()
}

// chain lists the short keys that the member waits for, directly or through other leaders. It needs the mutex.
func (m *Member) chain() (keys []string) {
	for m.following != nil && m.table.flights[m.following.name] == m.following && len(keys) < store.MaxWaitsFor {
		keys, m = append(keys, store.ShortKey(m.following.name.key)), m.following.leader
	}
	return append(keys, m.elsewhere...)
}

// leaveCycle reports whether the member is in a cycle. If so it ends the member's wait in the same step, so that
// the others in the cycle keep theirs. A chain that is too long for a lease to show counts as a cycle.
func (m *Member) leaveCycle() (found bool) {
	m.locked(func() {
		chain := m.chain()
		found = slices.ContainsFunc(m.compiles, func(f *Flight) bool {
			return len(chain) > store.MaxWaitsFor || slices.Contains(chain, store.ShortKey(f.name.key))
		})
		if found {
			m.following, m.elsewhere = nil, nil
		}
	})
	return found
}
