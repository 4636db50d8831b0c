package journal

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

func TestAServerGetsHitsOnceASecondAndCompilesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		var writes atomic.Int32
		disk.Before = func(context.Context, string, string) error { writes.Add(1); return nil }
		w := NewWriter(store.New(named{disk.At("/store"), "s3://bucket"}))
		for range 250 {
			w.Add(Event{Kind: Hit})
			time.Sleep(10 * time.Millisecond)
		}
		afterHits := writes.Load()
		w.Add(Event{Kind: Compile})
		if synctest.Wait(); afterHits != 3 || writes.Load() != 4 {
			t.Fatal(afterHits, writes.Load())
		}
	})
}

type named struct {
	backend.Backend
	location string
}

func (n named) Location() string { return n.location }
