package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/jitonce/jitonce/internal/store/backend/remote"
)

// Open implements backend.Backend.
func (b *Bucket) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	return b.blocks.Open(ctx, b.open, name, offset, length)
}

func (b *Bucket) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	r := &reader{ctx: ctx, bucket: b, name: name, offset: offset, end: math.MaxInt64}
	if length > 0 {
		r.end = offset + length
	}
	size, err := r.get()
	if errors.Is(err, errPastTheEnd) {
		info, err := b.Stat(ctx, name)
		return http.NoBody, info.Size, err
	} else if err != nil {
		return nil, 0, err
	}
	r.end = min(r.end, size)
	return r, size, nil
}

// OpenUnchecked implements backend.Backend.
func (b *Bucket) OpenUnchecked(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	return b.Open(ctx, name, 0, 0)
}

func (b *Bucket) readAll(ctx context.Context, name string) ([]byte, error) {
	r, _, err := b.Open(ctx, name, 0, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// A reader asks for the rest of its range when a connection is cut. The SDK retries only until an answer begins.
// A name's bytes never change, so the pieces fit.
type reader struct {
	ctx         context.Context
	bucket      *Bucket
	name        string
	offset, end int64
	cuts        int

	mutex sync.Mutex // a guard closes a reader whose Read it has given up on
	body  io.ReadCloser
}

// get asks for what is still to be read, and returns the size of the whole object.
func (r *reader) get() (size int64, err error) {
	input := &api.GetObjectInput{Bucket: &r.bucket.url.Host, Key: r.bucket.key(r.name)}
	if r.end < math.MaxInt64 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-%d", r.offset, r.end-1))
	} else if r.offset > 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-", r.offset))
	}
	err = r.bucket.call(r.ctx, "read", r.name, func(client *api.Client) error {
		object, err := client.GetObject(r.ctx, input)
		if err != nil {
			return err
		}
		if size, err = skipTo(r.offset, object); err != nil {
			object.Body.Close()
			return err
		}
		r.body = object.Body
		return nil
	})
	return size, err
}

// skipTo allows for a server that ignores the range, and sends the whole object. It returns that object's size.
func skipTo(offset int64, object *api.GetObjectOutput) (size int64, err error) {
	var first, last int64
	switch {
	case object.ContentRange != nil:
		_, err = fmt.Sscanf(*object.ContentRange, "bytes %d-%d/%d", &first, &last, &size)
	case object.ContentLength != nil:
		size = *object.ContentLength
	default: // taking it for empty would make a sound entry seem damaged
		err = errors.New("the answer does not give its length")
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, object.Body, min(offset, size)-first)
	}
	return size, err
}

func (r *reader) Read(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.offset >= r.end {
		return 0, io.EOF
	}
	count, err := r.body.Read(data[:min(int64(len(data)), r.end-r.offset)])
	if r.offset += int64(count); err == nil || r.offset >= r.end {
		return count, nil
	}
	if r.cuts++; r.cuts >= attempts {
		return count, remote.Unreachable("read", r.name, err)
	}
	r.body.Close()
	_, err = r.get()
	return count, err
}

func (r *reader) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.body.Close()
}
