package cache

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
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
			onCluster(t, func(c *cluster) {
				c.expect(1, c.node(), "stored")
				c.nextJob(m.mode)
				c.labels.Rank = m.rank
				node := c.node()
				c.expect(m.first, node, "stored", "new")
				c.expect(m.sameNode, node, "stored", "new")
				c.nextJob(config.Normal)
				c.expect(m.othersThen, c.node(), "stored", "new")
				c.expectWarnings(0)
			})
		})
	}
}

func TestAnotherFlavourOrSaltMisses(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node, otherCPU := c.node(), c.node()
		otherCPU.flavour += "-other"
		c.expect(1, node, "k")
		c.expect(1, otherCPU, "k", "k")
		c.settings.Salt = "pepper"
		c.expect(1, node, "k", "k")
	})
}

// Released binaries look for an entry under this digest, so it must never change.
func TestTheKeyHoldsThisMachinesFlavourAndTheSalt(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.settings.Salt = "pepper"
		want := entry.Key{Runtime: "test", Parts: map[string]string{"source": "k", "flavour": host.Flavour(), "salt": "pepper"}}
		c.expect(1, c.node(), "k")
		if state, _ := c.store().Lookup(want.Digest()); len(state.Entries) != 1 {
			c.Fatal(c.files("/store/v1/objects/*/*"))
		}
	})
}

func TestAReadStoreIsOnlyRead(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(1, c.node(), "common")
		site := c.files("/store/v1/*/*")
		c.settings.Store, c.settings.ReadStores = "/own", []string{storeLocation}
		c.expect(1, c.node(), "common", "mine")
		if ours := c.files("/own/v1/objects/*/*"); len(ours) != 1 {
			c.Fatal(ours)
		}
		rejected := c.get(c.session(c.node()), "common")
		rejected.Reject(c.Context(), "it does not load here")
		if !c.settle(rejected) || len(c.files("/store/v1/objects/*/*")) != 1 || len(c.files("/store/v1/*/*")) != len(site) {
			c.Fatal("the read store was written")
		}
	})
}

// reject has a program find that a kernel's entry does not load, and fail to compile another.
func (c *cluster) reject(node *Cache, name string) entry.Ref {
	ticket := c.get(c.session(node), name)
	ref := ticket.Entry.Ref
	ticket.Reject(c.Context(), "it raised")
	ticket.Abandon("")
	return ref
}

func TestARejectedEntryLeavesEveryNode(t *testing.T) {
	onCluster(t, func(c *cluster) {
		other := c.node()
		c.expect(1, other, "k")
		c.reject(c.node(), "k")
		c.nextJob(config.Normal)
		c.expect(1, other, "k")
	})
}

func full(_ context.Context, operation string) error {
	if slices.Contains([]string{"save", "append", "mark", "claim"}, operation) {
		return syscall.ENOSPC
	}
	return nil
}

func TestARevocationThatTheStoreCannotTakeStaysOnTheNode(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.runAndPack(40, names(40))
		c.failWith(full)
		node := c.node()
		c.reject(node, "7")
		c.nextJob(config.Normal)
		c.expect(1, c.nextAgent(node), names(40)...)
	})
}

func TestAHitThatCannotBeLoadedHereStaysForOthers(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(1, c.node(), "k")
		c.nextJob(config.Normal)
		node := c.node()
		c.get(c.session(node), "k").Unusable("no space left")
		c.expect(0, node, "k")
		c.expect(0, c.node(), "k")
		if latest := c.events(journal.Compile)[0]; latest.NotKept != "no space left" || latest.Entry != "" || c.events(journal.Revoked) != nil {
			c.Fatalf("%+v", latest)
		}
	})
}

func TestCopiesDoNotOutliveTheirStore(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		c.expect(1, node, "k")
		maps.DeleteFunc(c.disk.Files, func(path string, _ memory.File) bool { return strings.HasPrefix(path, storeLocation) })
		c.nextJob(config.Normal)
		c.expect(1, node, "k")
	})
}

func TestAFullStoreCostsOneWarningAndIsFilledLaterInTheBackground(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(1, c.node(), "earlier")
		c.failWith(full)
		node := c.node()
		c.expect(2, node, "a", "b")
		c.expect(0, node, "a", "b")
		c.expectWarnings(1)

		c.failWith(func(_ context.Context, operation string) error {
			if operation == "save" {
				time.Sleep(time.Second)
			}
			return nil
		})
		began := time.Now()
		if c.expect(0, node, "a"); time.Since(began) > 0 {
			c.Fatal("a lookup waited for the upload")
		}
		time.Sleep(2 * time.Second)
		c.expect(0, c.node(), "a")
	})
}

func TestAHungStoreCostsOneWaitPerAgent(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.failWith(func(ctx context.Context, _ string) error { <-ctx.Done(); return ctx.Err() })
		node, began := c.node(), time.Now()
		c.expect(2, node, "a", "b")
		c.expect(1, node, "a", "b", "c")
		node.Tiers().Upkeep(true)
		if c.expectWarnings(1); c.storeCalls.Load() != 1 || time.Since(began) != DefaultTiming().StoreLimit {
			c.Fatalf("%d calls took %v", c.storeCalls.Load(), time.Since(began))
		}
	})
}

func names(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func TestTheNodeTierKeepsUnderItsCap(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.settings.MaxSize = 10 * store.HintSize // which is what a small file counts for
		node := c.runAndPack(30, names(30))
		node.Tiers().Trim()
		if left := c.files(node.scratch + "/tier/*/v1/objects/*/*"); len(left) != 10 {
			c.Fatalf("the tier holds %d entries", len(left))
		}
	})
}

func (c *cluster) runAndPack(compiles int, kernels []string) *Cache {
	c.Helper()
	node := c.node()
	c.expect(compiles, node, kernels...)
	node.Tiers().Upkeep(true)
	return node
}

func TestANewNodeFetchesAJobInAFewReads(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.runAndPack(200, names(200))
		reads := make(chan string, 1000)
		c.failWith(func(_ context.Context, operation string) error {
			if operation != "append" { // to the journal, which stays open
				reads <- operation
			}
			return nil
		})
		node := c.runAndPack(0, names(200))
		// It checks the store, lists the marks and the packs, reads the index, two entries and the pack, and lists the
		// packs again.
		if loose := c.files("/store/v1/objects/*/*"); len(reads) != 8 || loose != nil {
			c.Fatalf("%d calls to the store, which has the loose files %v", len(reads), loose)
		}
		if c.expect(0, c.nextAgent(node), names(200)...); len(reads) != 8+2 {
			c.Fatalf("%d calls to the store from a node that has run the job", len(reads)-8)
		}
	})
}

func TestAPackIsCopiedAgainAfterTheNodeHasLostIt(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.runAndPack(40, names(40))
		node := c.runAndPack(0, names(40))
		copied := c.files(node.scratch + "/tier/*/v1/packs/*.pack")[0]
		delete(c.disk.Files, copied)
		if c.expect(0, node, names(40)...); c.files(copied) == nil {
			c.Fatal("the node read the entries one by one")
		}
	})
}

func TestAJobPacksAtOnceWhatAKilledOneLeftLoose(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(300, c.node(), names(300)...)
		c.nextJob(config.Normal)
		node := c.node()
		c.expect(0, node, names(300)...)
		node.Tiers().Upkeep(false)
		if loose := c.files("/*/v1/objects/*/*"); loose != nil || c.files(node.scratch+"/tier/*/v1/objects/*/*") != nil {
			c.Fatalf("the node has loose files, or the store has %d", len(loose))
		}
	})
}

func TestALongJobLooksOnlyOnceForTheEntriesThatWereEvicted(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		c.expect(100, node, names(100)...)
		for _, path := range c.files("/store/v1/objects/*/*") {
			delete(c.disk.Files, path)
		}
		node.Tiers().Upkeep(false)
		before := c.storeCalls.Load()
		if node.Tiers().Upkeep(false); c.storeCalls.Load()-before > 5 {
			c.Fatalf("%d calls to the store", c.storeCalls.Load()-before)
		}
	})
}

func TestTheNodeThatCompiledAJobPacksItsOwnCopies(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.runAndPack(40, names(40))
		if loose := c.files(node.scratch + "/tier/*/v1/objects/*/*"); loose != nil {
			c.Fatalf("the node has the loose files %v", loose)
		}
		delete(c.disk.Files, c.files("/store/v1/packs/*")[0])
		c.expect(0, c.nextAgent(node), names(40)...)
	})
}

func TestAPackedEntryCanBeRevokedOrSuperseded(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.runAndPack(40, names(40))
		other, finder := c.runAndPack(0, names(40)), c.node()
		bad := c.reject(finder, "7")
		finder.Tiers().Upkeep(true)
		if _, size := c.store().PackOf(bad); size > 0 {
			c.Fatal("it is still in a pack")
		}
		c.nextJob(config.Normal)
		c.expect(1, other, names(40)...)

		c.nextJob(config.Recache)
		c.runAndPack(40, names(40))
		c.nextJob(config.Normal)
		if meta, _ := c.get(c.session(other), "9").Entry.Meta(); meta.Mode != string(config.Recache) {
			c.Fatalf("the entry is from job %s", meta.Job)
		}
	})
}

func TestADamagedOrMissingPackOnlyCostsCompiles(t *testing.T) {
	for name, length := range map[string]int{"deleted": -1, "emptied": 0, "cut short": 2400} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(c *cluster) {
				c.runAndPack(40, names(40))
				path := c.files("/store/v1/packs/*")[0]
				pack := c.disk.Files[path]
				if delete(c.disk.Files, path); length >= 0 {
					pack.Data = pack.Data[:length]
					c.disk.Files[path] = pack
				}
				c.runAndPack(40, names(40))
				c.runAndPack(0, names(40))
				if c.expectWarnings(0); len(c.files("/store/v1/packs/*")) != 1 {
					c.Fatal(c.files("/store/v1/packs/*"))
				}
			})
		})
	}
}

func TestSlowJournalsAndPacksDoNotMakeTheStoreCountAsHung(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		c.expect(40, node, names(40)...)
		c.failWith(func(_ context.Context, operation string) error {
			if operation == "append" || operation == "save" {
				time.Sleep(time.Minute)
			}
			return nil
		})
		node.FlushJournals(time.Hour)
		node.Tiers().Upkeep(true)
		c.fault.Store(nil)
		c.expect(1, node, "later")
		c.expect(0, c.node(), "later")
		c.expectWarnings(0)
	})
}
