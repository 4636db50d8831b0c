package guard

import (
	"context"
	"errors"
	"io"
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

// trickle gives one byte after each pause.
type trickle time.Duration

func (pause trickle) Read([]byte) (int, error) { time.Sleep(time.Duration(pause)); return 1, nil }

func TestAReadThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := guardedReader{New(nil, time.Second), io.NopCloser(trickle(time.Minute)), nil}
		if count, err := r.Read(make([]byte, 1)); count != 0 || !errors.Is(err, ErrHung) {
			t.Fatal(count, err)
		}
		time.Sleep(time.Minute)
	})
}
