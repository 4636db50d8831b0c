package valkey

import (
	"context"
	"crypto/rand"
	_ "embed"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
)

//go:embed change.lua
var changeText string

var changeScript = sync.OnceValue(func() *redis.Script { return redis.NewScript(changeText) })

// change calls change.lua. otherKey is a second key that the change touches, if there is one.
func (d *Database) change(ctx context.Context, change, name, otherKey string, arguments ...any) error {
	keys := []string{indexKey, filePrefix + name}
	if otherKey != "" {
		keys = append(keys, otherKey)
	}
	outcome, err := changeScript().Run(ctx, d.client, keys, append([]any{change, name, rand.Text()}, arguments...)...).Text()
	switch outcome {
	case "taken":
		return &fs.PathError{Op: change, Path: name, Err: fs.ErrExist}
	case "evicted":
		return remote.Failure("write", name, syscall.EFBIG, "the server evicted the file while it was being written")
	}
	return describe("write", name, err)
}

// Save implements backend.Backend. What survives a power cut is for the server's settings to say.
func (d *Database) Save(ctx context.Context, name string, r io.Reader, size int64, _ bool) error {
	source, err := remote.Source(r, size)
	if err != nil {
		return err
	}
	if size > writePiece {
		return d.saveInPieces(ctx, name, source)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(source, data); err != nil {
		return err
	}
	return d.change(ctx, "save", name, "", data)
}

// saveInPieces sends each piece to its place, so that one which is sent twice does no harm.
func (d *Database) saveInPieces(ctx context.Context, name string, source *io.SectionReader) (err error) {
	upload := uploadPrefix + rand.Text()
	defer func() {
		if err != nil {
			d.client.Unlink(ctx, upload)
		}
	}()
	// Making room first finds out at once whether the server takes a file of this size.
	if err := d.change(ctx, "begin", name, upload, source.Size()); err != nil {
		return err
	}
	for offset, piece := int64(0), make([]byte, writePiece); offset < source.Size(); offset += writePiece {
		piece = piece[:min(writePiece, source.Size()-offset)]
		if _, err := io.ReadFull(source, piece); err != nil {
			return err
		}
		if err := d.change(ctx, "piece", name, upload, offset, piece); err != nil {
			return err
		}
		backend.Progress(ctx)
	}
	return d.change(ctx, "finish", name, upload)
}

// Append implements backend.Backend.
func (d *Database) Append(ctx context.Context, name string, data []byte, _ bool) error {
	if len(data) == 0 {
		return nil
	}
	return d.change(ctx, "append", name, "", data)
}

// Claim implements backend.Backend.
func (d *Database) Claim(ctx context.Context, name string) error {
	return d.change(ctx, "claim", name, "")
}

// Mark implements backend.Backend.
func (d *Database) Mark(ctx context.Context, name, replaces string) error {
	return d.change(ctx, "mark", name, filePrefix+replaces, replaces)
}

// Remove implements backend.Backend.
func (d *Database) Remove(ctx context.Context, name string) error {
	d.listings.Take(name)
	d.blocks.Forget(name)
	return d.change(ctx, "remove", name, "")
}
