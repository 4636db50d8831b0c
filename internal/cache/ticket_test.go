package cache

import (
	"maps"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/journal"
)

func TestAHelperCountsInItsKernelsTimeAndHasNoLineInTheLog(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.settings.Log = true
		session, helping := c.session(c.node()), request("helper")
		helping.Key.Runtime = "test-helper"
		kernel := c.get(session, "kernel")
		time.Sleep(time.Second)
		helper := session.Get(c.Context(), helping)
		time.Sleep(2 * time.Second)
		callee := c.get(session, "callee")
		time.Sleep(4 * time.Second)
		for _, ticket := range []*Ticket{callee, helper, kernel} {
			c.settle(ticket)
		}
		seconds := map[string]float64{}
		for _, event := range c.events(journal.Compile) {
			seconds[event.Name] = event.Seconds
		}
		if !maps.Equal(seconds, map[string]float64{"kernel": 3, "helper": 2, "callee": 4}) || len(c.said) != 2 {
			c.Fatal(seconds, c.said)
		}
	})
}
