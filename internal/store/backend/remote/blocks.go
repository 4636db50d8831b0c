package remote

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// A request costs about as much time as fetching this many bytes.
	blockSize = 4 << 20
	maxBlocks = 4
	blockLife = 10 * time.Second
)

// An Opener makes one request, and is otherwise like backend.Backend's Open.
type Opener func(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error)

// Blocks reads ahead. A file that is read by ranges is a pack, whose next entries are usually wanted too:
// by a job, and by every command that goes through the store.
type Blocks struct {
	mutex  sync.Mutex
	latest []*block // oldest first
}

type block struct {
	name   string
	offset int64

	fetching sync.Mutex
	data     []byte // nil until it has been fetched
	fileSize int64
}

// Open serves a short range from the blocks that hold it. Anything else goes straight to open.
func (b *Blocks) Open(ctx context.Context, open Opener, name string, offset, length int64) (io.ReadCloser, int64, error) {
	if length == 0 || length > blockSize {
		return open(ctx, name, offset, length)
	}
	var parts []io.Reader
	for end := offset + length; ; {
		holder := b.find(name, offset-offset%blockSize)
		if err := holder.fetch(ctx, open); err != nil {
			return nil, 0, err
		}
		parts = append(parts, io.NewSectionReader(bytes.NewReader(holder.data), offset-holder.offset, end-offset))
		if offset = holder.offset + blockSize; offset >= min(end, holder.fileSize) {
			return io.NopCloser(io.MultiReader(parts...)), holder.fileSize, nil
		}
	}
}

// Forget drops the blocks of a file that is being removed.
func (b *Blocks) Forget(name string) {
	b.drop(func(other *block) bool { return other.name == name })
}

func (b *Blocks) drop(unwanted func(*block) bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.latest = slices.DeleteFunc(b.latest, unwanted)
}

func (b *Blocks) find(name string, offset int64) *block {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, known := range b.latest {
		if known.name == name && known.offset == offset {
			return known
		}
	}
	fresh := &block{name: name, offset: offset}
	b.latest = append(slices.Delete(b.latest, 0, max(len(b.latest)+1-maxBlocks, 0)), fresh)
	time.AfterFunc(blockLife, func() {
		b.drop(func(other *block) bool { return other.name == name && other.offset == offset })
	})
	return fresh
}

func (k *block) fetch(ctx context.Context, open Opener) error {
	k.fetching.Lock()
	defer k.fetching.Unlock()
	if k.data != nil {
		return nil
	}
	r, size, err := open(ctx, k.name, k.offset, blockSize)
	if err != nil {
		return err
	}
	defer r.Close()
	data := make([]byte, min(max(size-k.offset, 0), blockSize))
	if _, err = io.ReadFull(r, data); err == nil {
		k.data, k.fileSize = data, size
	}
	return err
}
