package tiers

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
)

// A job may run for days, and a file server's failover or a full quota lasts minutes. So a View that had to leave a
// store out, or to stop writing it, is opened again: after a pause that doubles each time, or as soon as a store that
// hung answers.
const (
	firstPause = 5 * time.Second
	lastPause  = 5 * time.Minute
	// maxStranded bounds the list below. Entries beyond it are uploaded when a later job loads them.
	maxStranded = 1 << 14
)

// trouble is what keeps a View from using all its stores.
type trouble struct {
	mutex   sync.Mutex
	opened  time.Time
	pause   time.Duration
	retryAt time.Time      // zero if no failure is to be tried again
	hung    []*guard.Guard // of the stores that were left out because they hung
}

func (t *trouble) note(tier *Tier, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if errors.Is(err, guard.ErrHung) {
		t.hung = append(t.hung, tier.shared.guard)
	} else if t.retryAt.IsZero() {
		if time.Since(t.opened) > lastPause { // all was well for long, so this is new trouble
			t.pause = firstPause
		}
		t.retryAt, t.pause = time.Now().Add(t.pause), min(2*t.pause, lastPause)
	}
}

// mayHavePassed also returns the pause that is to follow the next failure.
func (t *trouble) mayHavePassed() (pause time.Duration, passed bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.pause, (!t.retryAt.IsZero() && !time.Now().Before(t.retryAt)) ||
		slices.ContainsFunc(t.hung, func(g *guard.Guard) bool { return !g.Hung() })
}

// Renew returns the View for the program's next request. That is v, unless its trouble may have passed.
func (v *View) Renew() *View {
	if pause, passed := v.trouble.mayHavePassed(); passed {
		v = v.node.open(v.options, pause)
	}
	if v.CanWrite(v.Shared) {
		for _, ref := range v.node.takeStranded(v.options.Store) {
			v.uploadLater(ref)
		}
	}
	return v
}

// strand notes a compile that would be in the store by now, had that been writable.
func (n *Node) strand(options Options, ref entry.Ref) {
	n.locked(func() {
		if len(n.stranded[options.Store]) < maxStranded {
			n.stranded[options.Store] = append(n.stranded[options.Store], ref)
		}
		if _, timed := n.retrying[options.Store]; !timed {
			options.Warn = func(string, string) {} // the program has been told, and may be gone by the next try
			n.retrying[options.Store] = options
			n.retryStranded(options.Store, firstPause)
		}
	})
}

// retryStranded uploads after a pause, and again until that has worked. A program may make no further request, and
// a container's node sees no later job.
func (n *Node) retryStranded(store string, pause time.Duration) {
	time.AfterFunc(pause, func() {
		n.queueStranded()
		n.uploadAll()
		n.locked(func() {
			if len(n.stranded[store]) > 0 {
				n.retryStranded(store, min(2*pause, lastPause))
			} else {
				delete(n.retrying, store)
			}
		})
	})
}

// queueStranded starts the uploads to the stores that can be written again.
func (n *Node) queueStranded() {
	var all []Options
	n.locked(func() {
		all = slices.Collect(maps.Values(n.retrying))
		clear(n.uploadFailed)
	})
	for _, options := range all {
		n.Open(options).Renew()
	}
}

func (n *Node) takeStranded(store string) (refs []entry.Ref) {
	n.locked(func() {
		if !n.uploadFailed[store] {
			refs = n.stranded[store]
			delete(n.stranded, store)
		}
	})
	return refs
}
