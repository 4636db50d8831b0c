package cache

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/storetest"
)

var must = storetest.Must

// A cluster is one store. Its nodes are caches in this process.
type cluster struct {
	*testing.T
	settings config.Settings
	labels   host.Labels
	timing   Timing

	mutex    sync.Mutex
	warnings []string
}

func newCluster(t *testing.T) *cluster {
	timing := DefaultTiming()
	timing.LastPoll = 40 * time.Millisecond
	settings := config.Settings{Store: filepath.Join(t.TempDir(), "store"), Mode: config.Normal, MaxWait: time.Minute, MaxSize: 1 << 30}
	return &cluster{T: t, settings: settings, labels: host.Labels{Job: "1"}, timing: timing}
}

func (c *cluster) Say(string) {}

func (c *cluster) Warn(_, text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.warnings = append(c.warnings, text)
}

func (c *cluster) node() *Cache { return c.nodeAt(c.TempDir()) }

func (c *cluster) nodeAt(scratch string) *Cache {
	node := New(scratch, c.timing)
	c.Cleanup(func() { node.FlushJournals(time.Minute) })
	return node
}

func (c *cluster) client(node *Cache) *Session {
	client := node.Connect(Program{PID: rand.Int(), Settings: c.settings, Labels: c.labels, Started: time.Now()}, c)
	c.Cleanup(func() { client.Close() })
	return client
}

func request(name string) Request {
	return Request{Key: entry.Key{Runtime: "test", Name: name, Parts: map[string]string{"source": name}}}
}

func (c *cluster) get(client *Session, name string) *Ticket {
	return client.Get(c.Context(), request(name))
}

// getLater returns once the client has its answer or is waiting for it.
func (c *cluster) getLater(client *Session, name string) <-chan *Ticket {
	answer := make(chan *Ticket, 1)
	go func() { answer <- c.get(client, name) }()
	for ; len(answer) == 0; time.Sleep(time.Millisecond) {
		client.cache.mutex.Lock()
		waits := client.awaited != nil || client.waitsFor != nil
		client.cache.mutex.Unlock()
		if waits {
			break
		}
	}
	return answer
}

// settle does what an adapter does with a ticket, and reports whether that was to compile.
func (c *cluster) settle(ticket *Ticket) (compiled bool) {
	want := storetest.Body(ticket.Key.Name)
	if ticket.Entry == nil {
		if err := ticket.Put(bytes.NewReader(want), int64(len(want)), nil); err != nil {
			c.Error(err)
		}
		return true
	}
	if got, _ := io.ReadAll(ticket.Entry.Body()); !bytes.Equal(got, want) {
		c.Errorf("wrong bytes for %s", ticket.Key.Name)
	}
	ticket.Loaded()
	return false
}

// expect runs a program that needs the named kernels, and checks how many it compiles.
func (c *cluster) expect(compiles int, node *Cache, names ...string) {
	c.Helper()
	client, count := c.client(node), 0
	defer client.Close()
	for _, name := range names {
		if c.settle(c.get(client, name)) {
			count++
		}
	}
	if count != compiles {
		c.Fatalf("%d compiles, not %d; warnings: %q", count, compiles, c.warnings)
	}
}

func (c *cluster) expectWarnings(count int) {
	c.Helper()
	if len(c.warnings) != count {
		c.Fatalf("want %d warnings, got %q", count, c.warnings)
	}
}

func (c *cluster) files(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(c.settings.Store, "v1", pattern))
	return paths
}

func (c *cluster) intercept(with func(operation, path string, perform func() error) error) {
	store.Intercept = with
	c.Cleanup(func() { store.Intercept = nil }) // after the cleanups of the nodes, which come later
}

// onEachLayout runs a test with its peers on one node, under two agents of one node, and on two nodes.
func onEachLayout(t *testing.T, test func(c *cluster, first, second *Cache)) {
	t.Run("one agent", func(t *testing.T) {
		c := newCluster(t)
		node := c.node()
		test(c, node, node)
	})
	t.Run("one node, readonly", func(t *testing.T) {
		c, scratch := newCluster(t), t.TempDir()
		c.settings.Mode = config.ReadOnly
		_, err := OpenStore(c.settings).Marks(true)
		must(t, err)
		test(c, c.nodeAt(scratch), c.nodeAt(scratch))
	})
	t.Run("two nodes", func(t *testing.T) {
		c := newCluster(t)
		test(c, c.node(), c.node())
	})
}
