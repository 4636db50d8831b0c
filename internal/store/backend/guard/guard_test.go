package guard

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/backendtest"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

func TestConformance(t *testing.T) {
	backendtest.Run(t, func(*testing.T) (backend.Backend, backend.Backend) {
		disk := memory.NewDisk()
		return New(disk.At("/store"), time.Hour), New(disk.At("/store"), time.Hour)
	})
}

func TestOnlyTheFirstCallWaitsForAHungBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		disk.Before = func(ctx context.Context, _, _ string) error { <-ctx.Done(); return ctx.Err() }
		g, began := New(disk.At("/store"), 8*time.Second), time.Now()
		_, _, first := g.Open(t.Context(), "a", 0, 0)
		second := g.Claim(t.Context(), "b")
		if !errors.Is(first, ErrHung) || !errors.Is(second, ErrHung) || time.Since(began) != 8*time.Second {
			t.Fatal(first, second, time.Since(began))
		}
	})
}

// outage makes calls hang as those on a hard mount do: until the server is back, whatever their context.
func outage(disk *memory.Disk, length time.Duration, operation string) (calls *atomic.Int32) {
	calls, end := new(atomic.Int32), time.Now().Add(length)
	disk.Before = func(_ context.Context, called, _ string) error {
		if calls.Add(1); operation == "" || called == operation {
			time.Sleep(time.Until(end))
		}
		return nil
	}
	return calls
}

func TestAnOutageLeavesTwoCallsBehindAndThenPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		calls, g := outage(disk, time.Hour, ""), New(disk.At("/store"), 8*time.Second)
		for range 59 {
			if err := g.Mark(t.Context(), "a", ""); !errors.Is(err, ErrHung) {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
		}
		stuck := calls.Load()
		time.Sleep(time.Minute)
		if err := g.Mark(t.Context(), "a", ""); err != nil || stuck != 2 {
			t.Fatal(err, stuck)
		}
	})
}

func TestABackendThatKeepsHangingOnSomeCallsIsTriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		outage(disk, 2*time.Hour, "open")
		g, stalls := New(disk.At("/store"), 8*time.Second), 0
		for began := time.Now(); time.Since(began) < time.Hour; time.Sleep(time.Second) {
			asked := time.Now()
			if _, _, _ = g.Open(t.Context(), "a", 0, 0); time.Since(asked) > 0 {
				stalls++
			}
		}
		if time.Sleep(2 * time.Hour); stalls < 6 || stalls > 12 {
			t.Fatal(stalls, "stalls in an hour")
		}
	})
}

func TestACrowdQueuesForNoLongerThanTheLimit(t *testing.T) {
	for rounds, hangs := range map[int]bool{4: false, 100: true} {
		synctest.Test(t, func(t *testing.T) {
			disk := memory.NewDisk()
			disk.Before = func(context.Context, string, string) error { time.Sleep(3 * time.Second); return nil }
			g, began := New(disk.At("/store"), 10*time.Second), time.Now()
			var crowd sync.WaitGroup
			for range rounds * maxCalls {
				crowd.Go(func() { _, _ = g.List(t.Context(), "", "") })
			}
			if crowd.Wait(); g.Hung() != hangs || time.Since(began) != 12*time.Second {
				t.Error(rounds, g.Hung(), time.Since(began))
			}
			time.Sleep(time.Minute) // for the probe
		})
	}
}

// trickle gives one byte after each pause.
type trickle time.Duration

func (pause trickle) Read([]byte) (int, error) { time.Sleep(time.Duration(pause)); return 1, nil }

func TestAReadThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := guardedReader{New(memory.NewDisk().At("/store"), time.Second), io.NopCloser(trickle(time.Minute)), nil}
		if count, err := r.Read(make([]byte, 1)); count != 0 || !errors.Is(err, ErrHung) {
			t.Fatal(count, err)
		}
		time.Sleep(time.Minute)
	})
}

func TestAnUnavailableServerIsLeftAloneUntilAProbeSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, back, marks := memory.NewDisk(), time.Now().Add(time.Minute), 0
		disk.Before = func(_ context.Context, operation, _ string) error {
			if operation == "mark" {
				marks++
			}
			if time.Now().Before(back) {
				return backend.ErrUnavailable
			}
			return nil
		}
		g := New(disk.At("/store"), time.Second)
		for ; time.Now().Before(back); time.Sleep(time.Second) {
			if err := g.Mark(t.Context(), "a", ""); !errors.Is(err, ErrHung) || err.Error() != backend.ErrUnavailable.Error() {
				t.Fatal(err)
			}
		}
		time.Sleep(longestPause)
		if err := g.Mark(t.Context(), "a", ""); err != nil || marks != 2 {
			t.Fatal(err, marks)
		}
	})
}

func TestAServerThatStaysSlowCostsFewWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		disk.Before = func(context.Context, string, string) error { time.Sleep(2 * time.Second); return nil }
		g, began := NewImpatient(disk.At("/store"), 4*time.Second), time.Now()
		var crowd sync.WaitGroup
		for range 10 {
			crowd.Go(func() { _, _ = g.List(t.Context(), "", "") })
		}
		if crowd.Wait(); g.Hung() {
			t.Error("one hiccup began an outage")
		}
		for range 100 {
			_, _ = g.List(t.Context(), "", "")
		}
		if !g.Hung() || time.Since(began) != 8*time.Second {
			t.Error(g.Hung(), time.Since(began))
		}
		time.Sleep(time.Minute) // for the probe
	})
}

func TestTheLimitIsForEachPageOfAListingOnlyIfNoProgramWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memory.NewDisk()
		disk.Before = func(ctx context.Context, _, path string) error {
			for page := 0; page < 50 && path == "/store/long"; page++ {
				time.Sleep(time.Second)
				backend.Progress(ctx)
			}
			return nil
		}
		if _, err := NewPatient(disk.At("/store")).List(t.Context(), "long", ""); err != nil {
			t.Fatal(err)
		}
		const limit = 4 * time.Second
		for _, g := range []*Guard{New(disk.At("/store"), limit), NewImpatient(disk.At("/store"), limit)} {
			began := time.Now()
			if _, err := g.List(t.Context(), "long", ""); !errors.Is(err, ErrHung) || time.Since(began) != limit {
				t.Error(err, time.Since(began))
			}
		}
		time.Sleep(time.Minute) // for the listings that were given up
	})
}
