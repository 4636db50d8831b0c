package valkey

import (
	"context"
	"io"
	"io/fs"
	"math"

	"github.com/redis/go-redis/v9"
)

// Most files fit in this, and many readers want only the front of a larger one.
const firstPiece = 1 << 20

// Open implements backend.Backend.
func (d *Database) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	return d.blocks.Open(ctx, d.open, name, offset, length)
}

// open takes one round trip, which brings the first piece.
func (d *Database) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	first := int64(firstPiece)
	r := &reader{ctx: ctx, database: d, name: name, offset: offset, end: math.MaxInt64}
	if length > 0 {
		r.end, first = offset+length, readPiece
	}
	pipeline := d.client.Pipeline()
	members, stored := search(ctx, pipeline, membersOf(name)), pipeline.StrLen(ctx, filePrefix+name)
	piece := r.ask(pipeline, first)
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, 0, describe("read", name, err)
	}
	info, err := infoAmong(members.Val(), name)
	if err != nil {
		return nil, 0, err
	}
	if info.Size > 0 && stored.Val() == 0 {
		if !d.readOnly {
			_ = d.change(ctx, "forget", name, "")
		}
		return nil, 0, r.gone()
	}
	r.end = min(r.end, stored.Val())
	return io.NopCloser(r), stored.Val(), r.take(piece, first)
}

// OpenUnchecked implements backend.Backend.
func (d *Database) OpenUnchecked(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	return d.Open(ctx, name, 0, 0)
}

type reader struct {
	ctx         context.Context
	database    *Database
	name        string
	offset, end int64  // of what has yet to be fetched
	piece       string // what has been fetched and not read
}

func (r *reader) ask(server redis.Cmdable, size int64) *redis.StringCmd {
	return server.GetRange(r.ctx, filePrefix+r.name, r.offset, min(r.offset+size, r.end)-1)
}

// take accepts the answer to ask. A short one means that the file has gone since it was opened, not that it is damaged.
func (r *reader) take(answer *redis.StringCmd, size int64) error {
	size = max(min(size, r.end-r.offset), 0)
	if answer.Err() != nil {
		return describe("read", r.name, answer.Err())
	} else if int64(len(answer.Val())) < size {
		return r.gone()
	}
	r.piece, r.offset = answer.Val()[:size], r.offset+size
	return nil
}

func (r *reader) gone() error { return &fs.PathError{Op: "read", Path: r.name, Err: fs.ErrNotExist} }

func (r *reader) Read(data []byte) (int, error) {
	if r.piece == "" && r.offset >= r.end {
		return 0, io.EOF
	}
	if r.piece == "" {
		if err := r.take(r.ask(r.database.client, readPiece), readPiece); err != nil {
			return 0, err
		}
	}
	count := copy(data, r.piece)
	r.piece = r.piece[count:]
	return count, nil
}
