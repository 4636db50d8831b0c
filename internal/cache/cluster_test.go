package cache

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

const storeLocation = "/store"

// A cluster is one disk in memory, which holds the store and each node's scratch directory.
// Its agents are caches in this process, with the real intervals under a fake clock.
type cluster struct {
	*testing.T
	disk     *memory.Disk
	settings config.Settings // for the sessions that begin from now on
	labels   host.Labels     // likewise
	nodes    int

	// fault, if set, may fail or delay a call to the store.
	fault      atomic.Pointer[func(ctx context.Context, operation string) error]
	storeCalls atomic.Int32
	mutex      sync.Mutex
	warnings   []string
	said       []string
}

func onCluster(t *testing.T, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			T: t, disk: memory.NewDisk(), labels: host.Labels{Job: "1"},
			settings: config.Settings{Store: storeLocation, Mode: config.Normal, MaxWait: 2 * time.Minute, MaxSize: 1 << 30},
		}
		c.disk.Before = func(ctx context.Context, operation, path string) error {
			if !strings.HasPrefix(path, storeLocation) {
				return nil
			}
			c.storeCalls.Add(1)
			if fault := c.fault.Load(); fault != nil {
				return (*fault)(ctx, operation)
			}
			return nil
		}
		test(c)
	})
}

// onEachLayout runs a test with its peers under one agent, under two agents of one node, and on two nodes.
func onEachLayout(t *testing.T, test func(c *cluster, first, second *Cache)) {
	for name, layout := range map[string]func(c *cluster){
		"one agent": func(c *cluster) { node := c.node(); test(c, node, node) },
		"two nodes": func(c *cluster) { test(c, c.node(), c.node()) },
		"one node, readonly": func(c *cluster) {
			c.settings.Mode = config.ReadOnly
			_, _ = c.store().Marks(true)
			node := c.node()
			test(c, node, c.nextAgent(node))
		},
	} {
		t.Run(name, func(t *testing.T) { onCluster(t, layout) })
	}
}

func (c *cluster) Say(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.said = append(c.said, text)
}

func (c *cluster) Warn(_, text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.warnings = append(c.warnings, text)
}

func (c *cluster) failWith(fault func(ctx context.Context, operation string) error) {
	c.fault.Store(&fault)
}

func (c *cluster) store() *store.Store { return store.New(c.disk.At(storeLocation)) }

func (c *cluster) backend(location string, _ backend.Access) backend.Backend {
	return c.disk.At(location)
}

// node returns the agent of a new node.
func (c *cluster) node() *Cache {
	c.nodes++
	return newOn(c.backend, fmt.Sprint("/node", c.nodes), DefaultTiming())
}

// nextAgent returns another agent on the same node.
func (c *cluster) nextAgent(node *Cache) *Cache {
	return newOn(c.backend, node.scratch, DefaultTiming())
}

// nextJob lets some time pass, and changes the job of the sessions to come.
func (c *cluster) nextJob(mode config.Mode) {
	time.Sleep(time.Minute)
	c.settings.Mode, c.labels.Job = mode, c.labels.Job+"1"
}

func (c *cluster) session(node *Cache) *Session {
	labels := c.labels
	labels.Node = node.scratch
	session := node.Connect(Program{PID: rand.Int(), Settings: c.settings, Labels: labels, Started: time.Now()}, c)
	c.Cleanup(func() {
		synctest.Wait() // for a Get that the end of the test has cancelled
		session.Close()
	})
	return session
}

func request(name string) Request {
	return Request{Key: entry.Key{Runtime: "test", Name: name, Parts: map[string]string{"source": name}}}
}

func (c *cluster) get(session *Session, name string) *Ticket {
	return session.Get(c.Context(), request(name))
}

// getLater asks from a new session on each of the nodes, and returns once all have their answers or are waiting.
func (c *cluster) getLater(name string, nodes ...*Cache) chan *Ticket {
	answers := make(chan *Ticket, len(nodes))
	for _, node := range nodes {
		session := c.session(node)
		go func() { answers <- c.get(session, name) }()
	}
	synctest.Wait()
	return answers
}

// after lets time pass, and checks how many of the answers have come by then.
func (c *cluster) after(pause time.Duration, count int, answers chan *Ticket) {
	c.Helper()
	time.Sleep(pause)
	if synctest.Wait(); len(answers) != count {
		c.Fatalf("%d answers, not %d", len(answers), count)
	}
}

// settle does what an adapter does with a ticket, and reports whether that was to compile.
func (c *cluster) settle(ticket *Ticket) (compiled bool) {
	want := bytes.Repeat([]byte(ticket.Key.Name+";"), 100)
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
	session, count := c.session(node), 0
	for _, name := range names {
		if c.settle(c.get(session, name)) {
			count++
		}
	}
	session.Close()
	if synctest.Wait(); count != compiles {
		c.Fatalf("%d compiles, not %d; warnings: %q", count, compiles, c.warnings)
	}
}

func (c *cluster) expectWarnings(count int) {
	c.Helper()
	if len(c.warnings) != count {
		c.Fatalf("want %d warnings, got %q", count, c.warnings)
	}
}

// files lists the paths on the disk that fit a pattern, once the background work has come to rest.
func (c *cluster) files(pattern string) []string {
	synctest.Wait()
	return c.disk.Glob(pattern)
}

// events returns the events of one kind from the journals in the store.
func (c *cluster) events(kind journal.Kind) (events []journal.Event) {
	synctest.Wait()
	history, _ := journal.Open("", c.store())
	_ = history.Each(journal.Scope{}, func(event journal.Event) {
		if event.Kind == kind {
			events = append(events, event)
		}
	})
	return events
}
