package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/config"
)

func TestModes(t *testing.T) {
	for _, m := range []struct {
		mode                        config.Mode
		rank                        string
		first, sameNode, othersThen int // compiles of "stored" and "new"
	}{
		{config.Normal, "1", 1, 0, 0},
		{config.ReadOnly, "0", 1, 0, 1},
		{config.Rank0, "0", 1, 0, 0},
		{config.Rank0, "1", 1, 0, 1},
		{config.Recache, "1", 2, 0, 0},
		{config.NoCache, "0", 2, 2, 1},
	} {
		t.Run(fmt.Sprint(m.mode, m.rank), func(t *testing.T) {
			c := newCluster(t)
			c.expect(1, c.node(), "stored")
			c.settings.Mode, c.labels.Job, c.labels.Rank = m.mode, "2", m.rank
			node := c.node()
			c.expect(m.first, node, "stored", "new")
			c.expect(m.sameNode, node, "stored", "new")
			c.settings.Mode, c.labels.Job = config.Normal, "3"
			c.expect(m.othersThen, c.node(), "stored", "new")
			c.expectWarnings(0)
		})
	}
}

func TestAnotherSaltMisses(t *testing.T) {
	c := newCluster(t)
	node := c.node()
	c.expect(1, node, "k")
	c.settings.Salt = "pepper"
	c.expect(1, node, "k", "k")
}

func TestAReadStoreIsOnlyRead(t *testing.T) {
	site, c := newCluster(t), newCluster(t)
	site.expect(1, site.node(), "common")
	c.settings.ReadStores = []string{site.settings.Store}
	c.expect(1, c.node(), "common", "mine")
	if theirs, ours := site.files("objects/*/*"), c.files("objects/*/*"); len(theirs) != 1 || len(ours) != 1 {
		t.Fatal(theirs, ours)
	}
	rejected := c.get(c.client(c.node()), "common")
	rejected.Reject(t.Context(), "it does not load here")
	if !c.settle(rejected) || len(site.files("objects/*/*")) != 1 || len(site.files("marks/aside*")) != 0 {
		t.Fatal("a rejection reached the read store")
	}
}

func TestARejectedEntryLeavesEveryNode(t *testing.T) {
	c := newCluster(t)
	other := c.node()
	c.expect(1, other, "k")
	ticket := c.get(c.client(c.node()), "k")
	ticket.Reject(t.Context(), "it raised")
	ticket.Abandon("")
	c.labels.Job = "2"
	c.expect(1, other, "k")
}

func TestCopiesDoNotOutliveTheirStore(t *testing.T) {
	c := newCluster(t)
	node := c.node()
	c.expect(1, node, "k")
	node.FlushJournals(time.Minute)
	must(t, os.RemoveAll(c.settings.Store))
	c.labels.Job = "2"
	c.expect(1, node, "k")
}

func TestAFullStoreCostsOneWarningAndIsFilledLater(t *testing.T) {
	c := newCluster(t)
	var full atomic.Bool
	c.intercept(func(operation, path string, perform func() error) error {
		if full.Load() && operation == "write" && strings.HasPrefix(path, c.settings.Store) {
			return unix.ENOSPC
		}
		return perform()
	})
	full.Store(true)
	node := c.node()
	c.expect(2, node, "a", "b")
	c.expect(0, node, "a", "b")
	c.expectWarnings(1)
	full.Store(false)
	c.expect(0, node, "a", "b")
	c.expect(0, c.node(), "a", "b")
}

func TestAHungStoreCostsOneWaitPerAgent(t *testing.T) {
	c := newCluster(t)
	c.timing.StoreLimit = 80 * time.Millisecond
	var stuck atomic.Int32
	c.intercept(func(_, path string, perform func() error) error {
		if !strings.HasPrefix(path, c.settings.Store) {
			return perform()
		}
		stuck.Add(1)
		select {}
	})
	node := c.node()
	c.expect(2, node, "a", "b")
	c.expect(1, node, "a", "b", "c")
	node.Upkeep(true)
	if c.expectWarnings(1); stuck.Load() != 1 {
		t.Fatalf("%d operations were tried on it", stuck.Load())
	}
}

func names(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func TestTheNodeTierKeepsUnderItsCap(t *testing.T) {
	c := newCluster(t)
	c.settings.MaxSize = 5000
	node := c.node()
	c.expect(30, node, names(30)...)
	node.Upkeep(true)
	copies, _ := filepath.Glob(filepath.Join(node.tierRoot(), "*/v1/objects/*/*"))
	var total int64
	for _, path := range copies {
		info, _ := os.Stat(path)
		total += info.Size()
	}
	if total == 0 || total > c.settings.MaxSize {
		t.Fatalf("the tier holds %d bytes", total)
	}
}

func (c *cluster) runAndPack(compiles int, kernels []string) *Cache {
	c.Helper()
	node := c.node()
	c.expect(compiles, node, kernels...)
	node.Upkeep(true)
	node.FlushJournals(time.Minute)
	return node
}

func TestANewNodeFetchesAJobInAFewReads(t *testing.T) {
	c := newCluster(t)
	var operations atomic.Int32
	c.intercept(func(_, path string, perform func() error) error {
		if strings.HasPrefix(path, c.settings.Store) {
			operations.Add(1)
		}
		return perform()
	})
	c.runAndPack(200, names(200))
	operations.Store(0)
	node := c.runAndPack(0, names(200))
	if count := operations.Load(); count > 12 || len(c.files("objects/*/*")) > 0 {
		t.Fatalf("%d operations on the store, which has the loose files %v", count, c.files("objects/*/*"))
	}
	operations.Store(0)
	c.expect(0, c.nodeAt(node.scratch), names(200)...)
	if count := operations.Load(); count > 2 { // the marks and the journal
		t.Fatalf("%d operations on the store from a node that has run the job", count)
	}
}

func TestTheNodeThatCompiledAJobPacksItsOwnCopies(t *testing.T) {
	c := newCluster(t)
	node := c.runAndPack(40, names(40))
	if loose, _ := filepath.Glob(node.tierRoot() + "/*/v1/objects/*/*"); len(loose) > 0 {
		t.Fatalf("the node has the loose files %v", loose)
	}
	must(t, os.Remove(c.files("packs/*")[0]))
	c.expect(0, c.nodeAt(node.scratch), names(40)...)
}

func TestAPackedEntryCanBeSetAsideOrSuperseded(t *testing.T) {
	c := newCluster(t)
	c.runAndPack(40, names(40))
	other, finder := c.runAndPack(0, names(40)), c.node()
	ticket := c.get(c.client(finder), "7")
	bad := ticket.Entry.Ref
	ticket.Reject(t.Context(), "it raised")
	ticket.Abandon("")
	finder.Upkeep(true)
	if _, _, packed := OpenStore(c.settings).PackOf(bad); packed {
		t.Fatal("it is still in a pack")
	}
	c.labels.Job = "2"
	c.expect(1, other, names(40)...)

	c.settings.Mode, c.labels.Job = config.Recache, "3"
	c.runAndPack(40, names(40))
	c.settings.Mode, c.labels.Job = config.Normal, "4"
	if meta, _ := c.get(c.client(other), "9").Entry.Meta(); meta.Job != "3" {
		t.Fatalf("the entry is from job %s", meta.Job)
	}
}

func TestADamagedOrMissingPackOnlyCostsCompiles(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"deleted":   os.Remove,
		"emptied":   func(path string) error { return os.Truncate(path, 0) },
		"cut short": func(path string) error { return os.Truncate(path, 2400) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.runAndPack(40, names(40))
			must(t, damage(c.files("packs/*")[0]))
			c.runAndPack(40, names(40))
			c.runAndPack(0, names(40))
			if c.expectWarnings(0); len(c.files("packs/*")) != 1 {
				t.Fatal(c.files("packs/*"))
			}
		})
	}
}
