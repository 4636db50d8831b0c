package cache

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

var errHung = errors.New("it has stopped answering")

// A remote is a store that may break or hang. After one time-out it is never asked again.
type remote struct {
	dir   *store.Dir
	hung  atomic.Bool
	added atomic.Int64 // bytes since the last upkeep
	cap   atomic.Int64 // the MaxSize of the last client that added some

	usage usage

	surveying sync.Mutex
	latest    survey

	mutex sync.Mutex
	aside map[entry.Ref]bool
}

type remoteName struct {
	root   string
	access store.Access
}

// A survey is what one read of a store's marks found.
type survey struct {
	epoch  string
	err    error
	job    string
	create bool
	at     time.Time
}

func (c *Cache) remote(root string, access store.Access) *remote {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	name := remoteName{root, access}
	if c.remotes[name] == nil {
		c.remotes[name] = &remote{dir: store.NewDir(root, access), aside: map[entry.Ref]bool{}}
		c.remotes[name].usage.seen, c.remotes[name].usage.packReads = map[entry.Ref]bool{}, map[entry.ID]int64{}
	}
	return c.remotes[name]
}

// survey reads the store's marks for a program that has just begun. Ranks that begin together share one read.
func (r *remote) survey(job string, create bool, limit time.Duration) survey {
	r.surveying.Lock()
	defer r.surveying.Unlock()
	if r.latest.job == job && time.Since(r.latest.at) < time.Second && (r.latest.create || !create) {
		return r.latest
	}
	marks, err := within(r, limit, func() (store.Marks, error) { return r.dir.Marks(create) })
	for ref := range marks.Aside {
		r.markAside(ref)
	}
	r.latest = survey{marks.Epoch, err, job, create, time.Now()}
	return r.latest
}

// usable is true of a missing store too, since another node may be about to make it.
func (s survey) usable() bool {
	return s.err == nil || (!s.create && errors.Is(s.err, fs.ErrNotExist))
}

func (r *remote) markAside(ref entry.Ref) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.aside[ref] = true
}

func (r *remote) isAside(ref entry.Ref) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.aside[ref]
}

// within runs an operation on r, giving up on both after limit. A nil r stands for the node's own disk.
func within[T any](r *remote, limit time.Duration, operation func() (T, error)) (T, error) {
	var nothing T
	if r == nil {
		return operation()
	}
	if r.hung.Load() {
		return nothing, errHung
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := operation()
		done <- result{value, err}
	}()
	// Counted in ticks, so that time for which the whole job was suspended is not held against the store.
	const ticks = 8
	ticker := time.NewTicker(limit / ticks)
	defer ticker.Stop()
	for range ticks {
		select {
		case r := <-done:
			return r.value, r.err
		case <-ticker.C:
		}
	}
	r.hung.Store(true)
	return nothing, errHung
}

// A place is somewhere that one client looks for entries.
type place struct {
	store.Store
	dir      *store.Dir // on the node only
	source   string     // for the journal
	remote   *remote    // nil on the node
	limit    time.Duration
	writable bool
}

func (p *place) do(operation func() error) error {
	_, err := within(p.remote, p.limit, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

func (p *place) recall(key entry.Digest) []store.Object {
	objects, _ := within(p.remote, p.limit, func() ([]store.Object, error) { return p.Recall(key), nil })
	return objects
}

func (p *place) look(key entry.Digest) (store.State, error) {
	return within(p.remote, p.limit, func() (store.State, error) { return p.Look(key) })
}

func (p *place) claim(key entry.Digest, generation int, holder string) (store.Lease, error) {
	return within(p.remote, p.limit, func() (store.Lease, error) { return p.Claim(key, generation, holder) })
}

func (p *place) load(object store.Object, spoolDir string) (*entry.Entry, error) {
	type opened struct {
		r    io.ReadCloser
		size int64
	}
	file, err := within(p.remote, p.limit, func() (opened, error) {
		r, size, err := p.Open(object)
		return opened{r, size}, err
	})
	if err != nil {
		return nil, err
	}
	return within(p.remote, p.limitFor(file.size), func() (*entry.Entry, error) {
		defer file.r.Close()
		return entry.Read(file.r, file.size, object.Ref, spoolDir)
	})
}

func (p *place) put(e *entry.Entry) error {
	_, err := within(p.remote, p.limitFor(e.Size()), func() (struct{}, error) { return struct{}{}, p.Put(e) })
	return err
}

// limitFor allows a large entry 10 MB a second.
func (p *place) limitFor(size int64) time.Duration {
	return p.limit + time.Duration(min(size, entry.MaxSize))*100*time.Nanosecond
}
