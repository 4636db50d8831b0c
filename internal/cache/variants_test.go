package cache

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/journal"
)

func (c *cluster) getVariant(session *Session, name string) *Ticket {
	r := request(name)
	r.Family = "closure"
	return session.Get(c.Context(), r)
}

// runVariants runs the next job on a new node, and returns how many of the variants it loaded and how many it kept.
func (c *cluster) runVariants(names ...string) (loaded, kept int) {
	c.nextJob(config.Normal)
	session := c.session(c.node())
	for _, name := range names {
		ticket := c.getVariant(session, name)
		if keep := ticket.Keep; !c.settle(ticket) {
			loaded++
		} else if keep {
			kept++
		}
	}
	session.Close()
	return loaded, kept
}

func (c *cluster) counts() (counts journal.Counts) {
	for _, event := range append(c.events(journal.Compile), c.events(journal.Bypass)...) {
		counts.Add(event)
	}
	return counts
}

func TestAKeyThatIsNewInEveryJobIsKeptOnlyOnceItRepeats(t *testing.T) {
	onCluster(t, func(c *cluster) {
		const jobs = 3 * trustedJobs
		total := 0
		for job := range jobs {
			_, kept := c.runVariants(fmt.Sprint("fresh", job))
			total += kept
		}
		if counts := c.counts(); total != trustedJobs || counts.Compiles != 1 || counts.Bypasses != jobs-1 {
			c.Fatalf("kept %d; counted %+v", total, counts)
		}
		for run, want := range [][2]int{{1, 0}, {1, 1}, {2, 0}} {
			if loaded, kept := c.runVariants("fresh0", "repeated"); [2]int{loaded, kept} != want {
				c.Fatalf("run %d loaded %d and kept %d, not %v", run, loaded, kept, want)
			}
		}
	})
}

func TestOneJobKeepsOnlySoManyVariants(t *testing.T) {
	onCluster(t, func(c *cluster) {
		var names []string
		for i := range variantsPerJob + 5 {
			names = append(names, fmt.Sprint("variant", i))
		}
		if _, kept := c.runVariants(names...); kept != variantsPerJob {
			c.Fatalf("kept %d", kept)
		}
		if loaded, kept := c.runVariants(names...); loaded != variantsPerJob || kept != 5 {
			c.Fatalf("the second job loaded %d and kept %d", loaded, kept)
		}
	})
	if why, _ := (variants{{job: 1, key: 1, bytes: bytesPerJob}}).admit(variant{job: 1, key: 2}); why != reasonTooMany {
		t.Errorf("after one large variant: %q", why)
	}
}

func TestRanksThatShareNewDataCompileItTwiceInAll(t *testing.T) {
	onEachLayout(t, func(c *cluster, first, second *Cache) {
		for job := range trustedJobs {
			c.settle(c.getVariant(c.session(first), fmt.Sprint("fresh", job)))
			c.nextJob(c.settings.Mode)
		}
		const ranks = 8
		answers := make(chan *Ticket, ranks)
		for rank := range ranks {
			session := c.session([]*Cache{first, second}[rank%2])
			go func() { answers <- c.getVariant(session, "new") }()
		}
		c.after(5*time.Second, 2, answers)
		if one, other := <-answers, <-answers; one.Keep == other.Keep || !c.settle(one) || !c.settle(other) {
			c.Fatal("exactly one of the first two ranks should store its compile")
		}
		for range ranks - 2 {
			if c.settle(<-answers) {
				c.Fatal("a third rank compiled")
			}
		}
	})
}

func TestACompileThatCannotBeStoredIsABypass(t *testing.T) {
	onCluster(t, func(c *cluster) {
		session := c.session(c.node())
		c.getVariant(session, "unmarked").Refuse("it holds an address")
		c.getVariant(session, "failing").Abandon("the compile raised")
		c.get(session, "marked").Refuse("it holds an address")
		c.get(session, "declined").Decline("it changed during the compile")
		c.get(session, "marked and failing").Abandon("the compile raised")
		session.Close()
		if counts := c.counts(); counts.Compiles != 1 || counts.Bypasses != 4 {
			c.Fatalf("counted %+v", counts)
		}
	})
}

func FuzzVariants(f *testing.F) {
	f.Add([]byte("1 2 3\nff 0a 0\nbad\n4 5 -6\n7 8"))
	f.Fuzz(func(t *testing.T, record []byte) {
		list := parseVariants(record)
		if again := parseVariants(list.record()); len(list) <= askedLines && !slices.Equal(again, list) {
			t.Errorf("%v became %v", list, again)
		}
	})
}
