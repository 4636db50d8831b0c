package entry

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPoolLoadsOnceAndFreesAfterItsLastUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		var loads atomic.Int32
		body := bytes.Repeat([]byte("x"), maxInMemory+1)
		load := func() (*Entry, error) {
			if time.Sleep(time.Second); loads.Add(1) == 1 {
				return nil, errors.New("the first source fails")
			}
			return Seal(Digest{}, Meta{}, 0, bytes.NewReader(body), int64(len(body)), t.TempDir())
		}
		var ranks sync.WaitGroup
		copies := make(chan *Entry, 8)
		for range 8 {
			ranks.Go(func() {
				if e, err := pool.Load(Ref{}, load); err == nil {
					copies <- e
				}
			})
		}
		if ranks.Wait(); loads.Load() != 2 || len(copies) != 7 {
			t.Fatalf("%d loads gave %d copies", loads.Load(), len(copies))
		}
		var e *Entry
		for range 7 {
			e = <-copies
			if got, err := io.ReadAll(e.Body()); !bytes.Equal(got, body) {
				t.Fatal("another user's Close freed the copy:", err)
			}
			e.Close()
			e.Close()
		}
		if _, err := io.ReadAll(e.Body()); err == nil || len(pool.copies) > 0 {
			t.Fatal("the copy is still open")
		}
	})
}
