package cache

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// hang holds a call for a while whatever its context, as a hard mount does while its server is away.
func hang(context.Context, string) error { time.Sleep(90 * time.Second); return nil }

func failing(err error) func(context.Context, string) error {
	return func(context.Context, string) error { return err }
}

func TestTheSameSessionSharesAgainOnceTroubleHasPassed(t *testing.T) {
	for name, fault := range map[string]func(context.Context, string) error{"hung": hang, "full": full, "failing": failing(syscall.EIO)} {
		for when, earlier := range map[string][]string{" from the start": nil, " in mid-run": {"earlier"}} {
			t.Run(name+when, func(t *testing.T) {
				onCluster(t, func(c *cluster) {
					session := c.session(c.node())
					for _, kernel := range earlier {
						c.settle(c.get(session, kernel))
					}
					c.failWith(fault)
					c.settle(c.get(session, "during"))
					time.Sleep(time.Minute)
					c.fault.Store(nil)
					time.Sleep(5 * time.Minute)

					c.expect(1, c.node(), "theirs")
					if c.settle(c.get(session, "theirs")) || !c.settle(c.get(session, "after")) {
						c.Fatal("the session does not read the store")
					}
					time.Sleep(time.Second)
					c.expect(0, c.node(), "after", "during")
					c.expectWarnings(1)
				})
			})
		}
	}
}

func TestLongTroubleDoesNotProlongTheNext(t *testing.T) {
	onCluster(t, func(c *cluster) {
		session := c.session(c.node())
		work := func(kernels ...string) {
			for _, kernel := range kernels {
				c.settle(c.get(session, kernel))
				time.Sleep(6 * time.Minute)
			}
		}
		c.failWith(full)
		work(names(10)...)
		c.fault.Store(nil)
		work("healthy")
		c.failWith(full)
		c.settle(c.get(session, "briefly"))
		c.fault.Store(nil)
		time.Sleep(6 * time.Second)
		c.settle(c.get(session, "after"))
		c.expect(0, c.node(), "after")
	})
}

func TestAnEntryThatExceedsTheQuotaDoesNotKeepSmallerOnesOut(t *testing.T) {
	onCluster(t, func(c *cluster) {
		var large atomic.Value // the path of the first entry
		var tries atomic.Int32
		var fits atomic.Bool
		c.disk.Before = func(_ context.Context, operation, path string) error {
			if operation == "save" && strings.HasPrefix(path, storeLocation) && strings.HasSuffix(path, ".entry") {
				if large.CompareAndSwap(nil, path); large.Load() == path && !fits.Load() {
					tries.Add(1)
					return syscall.EDQUOT
				}
			}
			return nil
		}
		node := c.node()
		session := c.session(node)
		c.settle(c.get(session, "large"))
		for _, small := range names(20) {
			time.Sleep(time.Minute)
			ticket := c.get(session, small)
			synctest.Wait() // for the upload that the request may have started
			c.settle(ticket)
			c.expect(0, c.node(), small)
		}
		if tries.Load() > 12 {
			c.Error(tries.Load(), "tries")
		}
		fits.Store(true)
		node.Tiers().Upkeep(true)
		synctest.Wait()
		c.expect(0, c.node(), "large")
	})
}

func TestOneProgramsShortLimitDoesNotTakeTheStoreFromAnother(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(1, c.node(), "k")
		node := c.node()
		patient := c.session(node)
		c.settle(c.get(patient, "other"))
		c.failWith(func(context.Context, string) error { time.Sleep(5 * time.Second); return nil })
		c.settings.MaxWait = time.Second
		c.expect(1, node, "hurried")
		if c.settle(c.get(patient, "k")) {
			c.Error("the patient program compiled")
		}
		c.fault.Store(nil)
		time.Sleep(time.Minute)
	})
}

func TestEachKindOfTroubleGetsOneWarning(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		for i, err := range []error{syscall.ENOSPC, syscall.EDQUOT, backend.ErrUntrusted, syscall.EIO, syscall.EIO} {
			c.failWith(failing(err))
			c.expect(1, node, names(5)[i])
			time.Sleep(time.Minute)
		}
		c.expectWarnings(3)
	})
}

func TestAProgramThatIsCutOffInAPutHandsItsCompileToOneWaiter(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		leader := c.session(node)
		ticket := c.get(leader, "k")
		answers := c.getLater("k", node, node)
		if ticket.Put(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(syscall.ECONNRESET)), 8, nil) == nil {
			c.Error("the put succeeded")
		}
		leader.Close()
		c.after(time.Second, 1, answers)
		c.expectWarnings(0)
	})
}

func TestAReadStoreThatHasChangedHandsIsRefused(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.expect(1, c.node(), "common")
		giveTo := func(uid int) {
			folder := c.disk.Files["/store/v1"]
			folder.Owner, folder.Mine = uid, false
			c.disk.Files["/store/v1"] = folder
			c.nextJob(config.Normal)
		}
		c.settings.Store, c.settings.ReadStores = "/own", []string{storeLocation}
		giveTo(1001)
		c.expect(0, c.node(), "common")
		giveTo(1002)
		c.expect(1, c.node(), "common")
		if c.expectWarnings(1); !strings.Contains(c.warnings[0], "remove "+c.files("/own/v1/marks/owner-*")[0]) {
			c.Fatal(c.warnings)
		}
	})
}
