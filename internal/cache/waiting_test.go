package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
)

// soon is long enough for a waiter to look at a lease twice.
const soon = 3 * time.Second

func TestAStormCompilesEachKernelOnce(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		const kernels = 40
		var compiles atomic.Int32
		var ranks sync.WaitGroup
		for rank := range 16 {
			session := c.session([]*Cache{first, second}[rank%2])
			ranks.Go(func() {
				for _, kernel := range rand.New(rand.NewPCG(uint64(rank/4), 0)).Perm(kernels) {
					ticket := c.get(session, fmt.Sprint(kernel))
					if ticket.Entry == nil {
						compiles.Add(1)
						time.Sleep(time.Duration(kernel%4) * time.Second)
					}
					c.settle(ticket)
				}
			})
		}
		if ranks.Wait(); compiles.Load() != kernels {
			c.Fatalf("%d compiles", compiles.Load())
		}
		c.expectWarnings(0)
	})
}

func TestAWaitingNodeAsksTheStoreAboutOnceASecond(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.settings.MaxWait = time.Hour
		leader := c.get(c.session(c.node()), "k")
		waiters := c.getLater("k", slices.Repeat([]*Cache{c.node()}, 50)...)
		c.after(10*time.Second, 0, waiters)
		c.storeCalls.Store(0)
		c.after(200*time.Second, 0, waiters)
		if polls := c.storeCalls.Load() - 100; polls < 180 || polls > 220 { // the leader beats every 2 s
			c.Fatalf("%d calls in 200 s", polls)
		}
		c.settle(leader)
		c.after(1250*time.Millisecond, 50, waiters)
	})
}

func TestAFailedCompileReleasesAllWaitersTogether(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		leader := c.get(c.session(first), "k")
		waiters := c.getLater("k", second, second)
		leader.Abandon("it failed")
		c.after(soon, 2, waiters)
		for range 2 {
			if ticket := <-waiters; ticket.Entry != nil || ticket.Reason != reasonPeerFailed {
				c.Fatal(ticket.Reason)
			}
		}
	})
}

// expectOneHeir checks that one of the waiters has been told to compile, and that the others then load its entry.
func (c *cluster) expectOneHeir(waiters chan *Ticket) {
	c.Helper()
	c.after(soon, 1, waiters)
	if !c.settle(<-waiters) {
		c.Fatal("the first answer was a hit")
	}
	c.expectHits(waiters, cap(waiters)-1)
}

func (c *cluster) expectHits(waiters chan *Ticket, count int) {
	c.Helper()
	for c.after(soon, count, waiters); count > 0; count-- {
		if c.settle(<-waiters) {
			c.Fatal("another waiter compiled too")
		}
	}
}

func TestOneWaiterTakesOverFromALeaderThatDies(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		leader := c.session(first)
		c.get(leader, "k")
		waiters := c.getLater("k", first, first, second, second)
		leader.Close()
		c.expectOneHeir(waiters)
	})
}

func TestOneWaiterTakesOverAfterMaxWait(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		c.get(c.session(first), "k")
		third := c.nextAgent(second)
		waiters := c.getLater("k", first, first, first, second, second, third, third)
		c.after(c.settings.MaxWait-time.Second, 0, waiters)
		c.expectOneHeir(waiters)
	})
}

func TestOneOfManyNodesTakesOverAfterMaxWait(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.get(c.session(c.node()), "k")
		waiters := c.getLater("k", c.node(), c.node(), c.node(), c.node())
		c.after(c.settings.MaxWait-time.Second, 0, waiters)
		c.expectOneHeir(waiters)
	})
}

func TestASlowCompileThatEndsServesThoseWhoWaitForItsHeir(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node := c.node()
		slow := c.get(c.session(node), "k")
		waiters := c.getLater("k", node, node, node)
		c.after(c.settings.MaxWait+time.Minute, 1, waiters)
		heir, elsewhere := <-waiters, c.getLater("k", c.node())
		c.settle(slow)
		c.expectHits(waiters, 2)
		c.expectHits(elsewhere, 1)
		if c.settle(heir); len(c.files("/store/v1/objects/*/*")) != 1 {
			c.Fatal(c.files("/store/v1/objects/*/*"))
		}
	})
}

func TestAWaitEndsEvenIfEveryHeirStalls(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		c.get(c.session(first), "k")
		waiters := c.getLater("k", first, first, first, second, second, second)
		c.after(c.settings.MaxWait+time.Minute, 1, waiters)
		c.after(c.settings.MaxWait, 2, waiters)
		c.after(c.settings.MaxWait-time.Minute, 6, waiters)
	})
}

func TestAStalledLeaderCostsOneWait(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		leader, began := c.session(first), time.Now()
		c.get(leader, "outer")
		c.get(leader, "inner")
		c.expect(2, second, "outer", "inner")
		if c.expectWarnings(1); time.Since(began) > c.settings.MaxWait+soon {
			c.Fatalf("it waited %v", time.Since(began))
		}
	})
}

func TestAProgramThatNeverWaitsLeavesTheLeaseToItsHolder(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		c.get(c.session(first), "k")
		patient := c.getLater("k", second)
		c.settings.MaxWait = 0
		c.after(0, 2, c.getLater("k", first, second))
		c.after(time.Minute, 0, patient)
		c.expectWarnings(0)
	})
}

func TestRecacheNeverLoadsTheOldEntry(t *testing.T) {
	fates := map[string]func(leader *Ticket){
		"fails":  func(leader *Ticket) { leader.Abandon("it failed") },
		"dies":   func(leader *Ticket) { leader.session.Close() },
		"stalls": func(leader *Ticket) { time.Sleep(leader.session.Settings.MaxWait) },
	}
	for name, fate := range fates {
		for _, oldMode := range []config.Mode{config.Normal, config.Recache} {
			t.Run(fmt.Sprintf("the leader %s after a job in mode %s", name, oldMode), func(t *testing.T) {
				onCluster(t, func(c *cluster) {
					c.settings.Mode = oldMode
					c.expect(1, c.node(), "k")
					c.nextJob(config.Recache)
					node := c.node()
					leader := c.get(c.session(node), "k")
					waiters := c.getLater("k", node, node, c.node())
					c.after(time.Second, 0, waiters)
					fate(leader)
					for range cap(waiters) {
						ticket := <-waiters
						if ticket.Entry != nil {
							if meta, _ := ticket.Entry.Meta(); meta.Job != c.labels.Job {
								c.Error("it loaded the old entry")
							}
						}
						c.settle(ticket)
					}
				})
			})
		}
	}
}

func TestNobodyWaitsTwiceForAKeyThatCannotBeStored(t *testing.T) {
	for name, refuse := range map[string]func(*Ticket){
		"refused":   func(ticket *Ticket) { ticket.Refuse("it holds a pointer") },
		"too large": func(ticket *Ticket) { _ = ticket.Put(nil, entry.MaxBody+1, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachLayout(t, func(c *cluster, first, second *Cache) {
				leader := c.get(c.session(first), "k")
				waiters := c.getLater("k", first, second, second)
				refuse(leader)
				c.after(soon, 3, waiters)

				c.nextJob(c.settings.Mode)
				first, second = c.nextAgent(first), c.nextAgent(second)
				ranks := c.getLater("k", first, first, second, second)
				c.after(0, 4, ranks)

				// A later release may be able to store it after all.
				c.settle(<-ranks)
				if c.expect(0, second, "k"); len(c.files("/store/v1/objects/*/*.unstorable")) > 0 {
					c.Fatal("the mark outlived the put")
				}
				c.expectWarnings(0)
			})
		})
	}
}

func TestACallCycleEnteredFromBothEndsEnds(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		a, b, began := c.session(first), c.session(second), time.Now()
		even, odd := c.get(a, "even"), c.get(b, "odd")
		var both sync.WaitGroup
		both.Go(func() { c.settle(c.get(a, "odd")); c.settle(even) })
		both.Go(func() { c.settle(c.get(b, "even")); c.settle(odd) })
		if both.Wait(); time.Since(began) > soon {
			c.Fatalf("it took %v", time.Since(began))
		}
		c.expect(0, second, "even", "odd")
	})
}

func TestAHoldEndsTheWaitForACompileWhoseEndIsNeverSeen(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		held := request("k")
		held.Hold = time.Minute
		c.session(first).Get(c.Context(), held)
		waiters := c.getLater("k", second, second)
		c.after(held.Hold-time.Second, 0, waiters)
		c.after(soon, 2, waiters)
		c.expectWarnings(0)
	})
}

func TestTheNextKernelGoesToTheProcessThatHasCompiled(t *testing.T) {
	onCluster(t, func(c *cluster) {
		node, headStart := c.node(), DefaultTiming().HeadStart
		leader := c.session(node)
		first := c.get(leader, "first")
		follower := c.getLater("first", node)
		time.Sleep(5 * time.Second)
		c.settle(first)
		c.expect(1, node, "needed by one rank alone")
		latecomer := c.getLater("first", node)
		c.after(headStart-time.Millisecond, 0, follower)
		c.after(0, 0, latecomer)
		second := c.get(leader, "second")
		c.after(0, 1, follower)
		c.after(0, 1, latecomer)

		// A leader that asks for nothing more holds the others up no longer than that.
		follower = c.getLater("second", node)
		c.settle(second)
		c.after(headStart, 1, follower)
	})
}

// File times are the only trace of another node's clock that a waiter could see.
func TestALeaseIsJudgedByItsBeatsAndNotByClocks(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		onCluster(t, func(c *cluster) {
			c.settings.MaxWait = time.Hour
			timing, probe := DefaultTiming(), c.get(c.session(c.node()), "k")
			probe.Skip()
			lease, _ := c.store().Claim(probe.digest, 0, "another-node")
			waiter := c.getLater("k", c.node())
			for range 60 {
				c.after(timing.Beat, 0, waiter)
				_ = lease.Beat(nil)
				for _, path := range c.files("/store/v1/objects/*/*") {
					c.disk.Lock()
					file := c.disk.Files[path]
					file.Modified = time.Now().Add(skew)
					c.disk.Files[path] = file
					c.disk.Unlock()
				}
			}
			c.after(timing.Dead-time.Second, 0, waiter)
			c.after(time.Second+soon, 1, waiter)
			if heir := <-waiter; !heir.flight.Compiling() || heir.Reason != reasonDied {
				c.Fatal(heir.Reason)
			}
		})
	}
}
