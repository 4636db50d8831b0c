package cache

import (
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAStormCompilesEachKernelOnce(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		const kernels = 40
		var compiles atomic.Int32
		var ranks sync.WaitGroup
		for rank := range 16 {
			client := c.client([]*Cache{first, second}[rank%2])
			ranks.Go(func() {
				for _, kernel := range rand.New(rand.NewPCG(uint64(rank/4), 0)).Perm(kernels) {
					if c.settle(c.get(client, fmt.Sprint(kernel))) {
						compiles.Add(1)
					}
				}
			})
		}
		if ranks.Wait(); compiles.Load() != kernels {
			c.Fatalf("%d compiles", compiles.Load())
		}
		c.expectWarnings(0)
	})
}

func TestAFailedCompileReleasesAllWaitersTogether(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		leader := c.get(c.client(first), "k")
		waiters := []<-chan *Ticket{c.getLater(c.client(second), "k"), c.getLater(c.client(second), "k")}
		leader.Abandon("it failed")
		for _, waiter := range waiters {
			if ticket := <-waiter; ticket.Entry != nil || ticket.reason != reasonPeerFailed {
				c.Fatal(ticket.reason)
			}
		}
	})
}

func TestOneWaiterTakesOverFromALeaderThatDies(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		leader := c.client(first)
		c.get(leader, "k")
		a, b := c.getLater(c.client(second), "k"), c.getLater(c.client(second), "k")
		leader.Close()
		var heir *Ticket
		select {
		case heir = <-a:
		case heir = <-b:
			b = a
		}
		if !c.settle(heir) || c.settle(<-b) {
			c.Fatal("it was not compiled exactly once")
		}
	})
}

func TestAStalledLeaderCostsOneWait(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		first.timing.Beat = 10 * time.Millisecond
		leader := c.client(first)
		c.get(leader, "outer")
		c.get(leader, "inner")
		c.settings.MaxWait = time.Second
		c.expect(1, second, "outer")
		c.settings.MaxWait = time.Hour
		c.expect(1, second, "inner")
		c.expectWarnings(1)
	})
}

func TestACallCycleEnteredFromBothEndsEnds(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		c.settings.MaxWait = time.Hour
		a, b := c.client(first), c.client(second)
		even, odd := c.get(a, "even"), c.get(b, "odd")
		var both sync.WaitGroup
		both.Go(func() { c.settle(c.get(a, "odd")); c.settle(even) })
		both.Go(func() { c.settle(c.get(b, "even")); c.settle(odd) })
		both.Wait()
		c.expect(0, second, "even", "odd")
	})
}

func TestAHoldEndsTheWaitForACompileWhoseEndIsNeverSeen(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		c.settings.MaxWait = time.Hour
		held := request("k")
		held.Hold = 50 * time.Millisecond
		c.client(first).Get(c.Context(), held)
		c.expect(1, second, "k")
		c.expectWarnings(0)
	})
}

func TestTheNextKernelGoesToTheProcessThatHasCompiled(t *testing.T) {
	c := newCluster(t)
	c.timing.HeadStart = time.Hour
	node := c.node()
	leader := c.client(node)
	first := c.get(leader, "first")
	follower := c.getLater(c.client(node), "first")
	first.answered = first.answered.Add(-time.Hour)
	c.settle(first)
	c.expect(1, node, "needed by one rank alone")
	latecomer := make(chan *Ticket, 1)
	go func() { latecomer <- c.get(c.client(node), "first") }()
	if time.Sleep(50 * time.Millisecond); len(follower)+len(latecomer) > 0 {
		t.Fatal("another process went on before the leader had asked for more")
	}
	second := c.get(leader, "second")
	if c.settle(<-follower) || c.settle(<-latecomer) || second.flight == nil {
		t.Fatal("the leader did not keep the lead")
	}
}

// File times are the only trace of another node's clock that a waiter could see.
func TestALeaseIsJudgedByItsBeatsAndNotByClocks(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		c := newCluster(t)
		c.timing.Dead = 2 * time.Second
		probe := c.get(c.client(c.node()), "k")
		probe.Skip()
		lease, err := OpenStore(c.settings).Claim(probe.digest, 0, "another-node")
		must(t, err)
		waiter := c.getLater(c.client(c.node()), "k")
		for range 60 {
			must(t, lease.Beat(nil))
			for _, path := range c.files("objects/*/*") {
				must(t, os.Chtimes(path, time.Now().Add(skew), time.Now().Add(skew)))
			}
			time.Sleep(c.timing.Dead / 50)
		}
		if len(waiter) > 0 {
			t.Fatalf("a live holder whose clock is off by %v lost its lease", skew)
		}
		if heir := <-waiter; heir.flight == nil || heir.waited > c.settings.MaxWait/2 {
			t.Fatalf("a dead holder whose clock is off by %v kept its lease for %v", skew, heir.waited)
		}
	}
}
