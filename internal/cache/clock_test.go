package cache

import (
	"testing"
	"time"
)

func TestEachMomentCountsForOneKernelAndOnlyWorkIsSaved(t *testing.T) {
	onCluster(t, func(c *cluster) {
		session := c.session(c.node())
		var cpu time.Duration
		session.CPU = func() (time.Duration, bool) { return cpu, true }
		work := func(seconds time.Duration) { // on a node so busy that a program has a quarter of a core
			cpu += seconds * time.Second
			time.Sleep(4 * seconds * time.Second)
		}
		caller := c.get(session, "caller")
		work(1)
		attempt := c.get(session, "callee without a literal")
		work(2)
		attempt.Skip()
		callee := session.Bypass("test", "callee", "it has no key")
		work(8)
		callee.Abandon("")
		c.settle(caller)
		if counts := c.counts(); counts.Compiles != 1 || counts.Bypasses != 1 || counts.SecondsCompiling != 44 {
			c.Fatalf("counted %+v", counts)
		}
		if hit := c.get(session, "caller"); hit.Entry == nil || hit.Entry.Cost != 3*time.Second {
			c.Fatalf("got %+v", hit.Entry)
		}
	})
}
