package store_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"testing"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

// A server is the backend in memory under a URL. Like S3, it has no temporary files.
type server struct{ backend.Backend }

func (server) Location() string { return "s3://bucket" }

// The packer is held before each of its changes in turn, while another node removes an entry for good. The packer then
// makes that one change, and is killed.
func TestNoPackerBringsARemovedEntryBackToAServer(t *testing.T) {
	for heldAt, finished := 1, false; !finished; heldAt++ {
		disk := memory.NewDisk()
		open := func() *store.Store { return store.New(server{disk.At("/store")}) }
		entries := fill(t, open(), "k", 4, false)
		removed, calls := entries[0].Ref, 0
		packers := &interrupted{Backend: disk.At("/store"), before: func() error {
			if calls++; calls == heldAt {
				must(t, open().Remove(removed))
				_, err := open().Purge([]entry.Ref{removed})
				must(t, err)
			} else if calls > heldAt {
				return memory.ErrKilled
			}
			return nil
		}}
		_ = pack(store.New(server{packers}), entries)
		if finished = calls < heldAt; !finished && open().MayHave(removed) {
			t.Fatal("it came back after call", heldAt)
		}
		holds(t, open(), entries[1:]...)
	}
}

// interrupted calls before ahead of each write and removal, one at a time. A Save has taken its bytes by then.
type interrupted struct {
	backend.Backend
	mutex  sync.Mutex
	before func() error
}

func (i *interrupted) do(call func() error) error {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if err := i.before(); err != nil {
		return err
	}
	return call()
}

func (i *interrupted) Save(ctx context.Context, name string, r io.Reader, size int64, durable bool) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return i.do(func() error { return i.Backend.Save(ctx, name, bytes.NewReader(data), size, durable) })
}

func (i *interrupted) Remove(ctx context.Context, name string) error {
	return i.do(func() error { return i.Backend.Remove(ctx, name) })
}

func TestAPurgeSparesAPackThatWasBegunAfterItsEpoch(t *testing.T) {
	disk := memory.NewDisk()
	open := func() *store.Store { return store.New(server{disk.At("/store")}) }
	entries := fill(t, open(), "k", 4, false)
	writing, listed, packed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	var once sync.Once
	packer := &interrupted{Backend: disk.At("/store"), before: func() error {
		if disk.Glob("/store/v1/packs/*.pending") != nil {
			once.Do(func() { close(writing); <-listed })
		}
		return nil
	}}
	// The packer starts once the new epoch is there. Purge lists its pack as pending, and goes on when it has finished.
	purger := &watched{Backend: disk.At("/store"), aroundList: func(list func()) {
		go func() { packed <- pack(store.New(server{packer}), entries) }()
		<-writing
		list()
		close(listed)
		must(t, <-packed)
	}}
	_, err := store.New(server{purger}).Purge(nil)
	must(t, err)
	holds(t, open(), entries...)
}

func TestAPurgeStopsAPackerThatHasReadAnOutdatedPack(t *testing.T) {
	disk := memory.NewDisk()
	open := func() *store.Store { return store.New(server{disk.At("/store")}) }
	entries := fill(t, open(), "k", 4, false)
	removed := entries[0].Ref
	// hold runs work up to its first change after a file like pattern has appeared.
	hold := func(pattern string, work func(*store.Store) error) (finish func() error) {
		held, released, done := make(chan struct{}), make(chan struct{}), make(chan error)
		var once sync.Once
		packer := &interrupted{Backend: disk.At("/store"), before: func() error {
			if disk.Glob("/store/v1/packs/"+pattern) != nil {
				once.Do(func() { close(held); <-released })
			}
			return nil
		}}
		go func() { done <- work(store.New(server{packer})) }()
		<-held
		return func() error { close(released); return <-done }
	}
	finishFirst := hold("*.pack", func(s *store.Store) error { return pack(s, entries) })
	must(t, open().Remove(removed))
	// Purge lists the first pack as pending. That is then shown, and a second packer reads it under the new epoch.
	var finishSecond func() error
	purger := &watched{Backend: disk.At("/store"), aroundList: func(list func()) {
		list()
		_ = finishFirst()
		finishSecond = hold("*.pending", func(s *store.Store) error { return s.Remove(entries[1].Ref) })
	}}
	sure, err := store.New(server{purger}).Purge([]entry.Ref{removed})
	must(t, err)
	must(t, finishSecond())
	if back := open().MayHave(removed); back || !sure {
		t.Fatal("back:", back, "sure:", sure)
	}
	holds(t, open(), entries[2:]...)
}

// watched lets a test act around its first listing of the packs.
type watched struct {
	backend.Backend
	aroundList func(list func())
}

func (w *watched) List(ctx context.Context, folder, prefix string) (names []string, err error) {
	list := func() { names, err = w.Backend.List(ctx, folder, prefix) }
	if around := w.aroundList; around != nil && folder == "v1/packs" {
		w.aroundList = nil
		around(list)
	} else {
		list()
	}
	return names, err
}
