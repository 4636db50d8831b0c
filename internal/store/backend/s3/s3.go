// Package s3 keeps a store in a bucket of AWS S3, or of any service that speaks its API. Each name is one object.
//
// It needs listings that show every finished write, which those services give. A lease also needs a PUT that honours
// If-None-Match. Where that is ignored, several nodes may win one lease, which costs only their compiles.
package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// A Bucket implements backend.Backend. Objects have no owner that it could check, so it trusts all of them.
type Bucket struct {
	url        storeurl.URL
	connection connection
	listings   remote.Listings
	blocks     remote.Blocks
	appended   sync.Map // of *appendedFile, by name
	// unconditional is set once the server has refused If-None-Match as not implemented.
	unconditional atomic.Bool
}

// New touches nothing. Credentials are looked for at the first call.
func New(u storeurl.URL) *Bucket { return &Bucket{url: u} }

// Location implements backend.Backend.
func (b *Bucket) Location() string { return b.url.String() }

func (b *Bucket) key(name string) *string { return aws.String(path.Join(b.url.Path, name)) }

// inside is what the keys in a folder begin with.
func (b *Bucket) inside(folder string) string { return strings.TrimPrefix(*b.key(folder)+"/", "/") }

// Check implements backend.Backend. A folder exists while it holds an object. To make one, it writes the empty object
// FOLDER/, as AWS's console does.
func (b *Bucket) Check(ctx context.Context, folder string, create bool) error {
	var found *api.ListObjectsV2Output
	err := b.call(ctx, "list", folder, func(client *api.Client) (err error) {
		found, err = client.ListObjectsV2(ctx, &api.ListObjectsV2Input{
			Bucket: &b.url.Host, Prefix: aws.String(b.inside(folder)), MaxKeys: aws.Int32(1),
		})
		return err
	})
	switch {
	case err != nil || len(found.Contents) > 0:
		return err
	case !create:
		return &fs.PathError{Op: "list", Path: folder, Err: fs.ErrNotExist}
	}
	return b.put(ctx, folder, &api.PutObjectInput{Key: aws.String(b.inside(folder))}, strings.NewReader(""))
}

// List implements backend.Backend.
func (b *Bucket) List(ctx context.Context, folder, prefix string) (names []string, err error) {
	inside := b.inside(folder)
	add := func(key *string, info backend.Info) {
		if name := strings.TrimSuffix(strings.TrimPrefix(aws.ToString(key), inside), "/"); name != "" {
			names = append(names, name)
			b.listings.Add(path.Join(folder, name), info)
		}
	}
	err = b.call(ctx, "list", folder, func(client *api.Client) error {
		names = nil
		pages := api.NewListObjectsV2Paginator(client, &api.ListObjectsV2Input{
			Bucket: &b.url.Host, Prefix: aws.String(inside + prefix), Delimiter: aws.String("/"),
		}, func(o *api.ListObjectsV2PaginatorOptions) { o.StopOnDuplicateToken = true })
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			// The SDK reads any web page as an empty listing, in which no entry would be revoked.
			if (page.Name == nil && page.IsTruncated == nil) || (aws.ToBool(page.IsTruncated) && !pages.HasMorePages()) {
				return errors.New("its answer is no listing, or only a part of one; check AWS_ENDPOINT_URL and the proxy")
			}
			backend.Progress(ctx)
			for _, object := range page.Contents {
				add(object.Key, backend.Info{Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified), Mine: true})
			}
			for _, inner := range page.CommonPrefixes {
				add(inner.Prefix, backend.Info{Type: fs.ModeDir, Mine: true})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Stat implements backend.Backend.
func (b *Bucket) Stat(ctx context.Context, name string) (info backend.Info, err error) {
	if info, known := b.listings.Take(name); known {
		return info, nil
	}
	err = b.call(ctx, "stat", name, func(client *api.Client) error {
		head, err := client.HeadObject(ctx, &api.HeadObjectInput{Bucket: &b.url.Host, Key: b.key(name)})
		if err == nil {
			info = backend.Info{Size: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified), Mine: true}
		}
		return err
	})
	return info, err
}

func (b *Bucket) put(ctx context.Context, name string, input *api.PutObjectInput, body io.ReadSeeker) error {
	input.Bucket, input.Body = &b.url.Host, body
	return b.call(ctx, "write", name, func(client *api.Client) error {
		_, err := body.Seek(0, io.SeekStart)
		if err == nil {
			_, err = client.PutObject(ctx, input)
		}
		return err
	})
}

// Save implements backend.Backend. No file of a store is near the 5 GB that one PUT may carry.
func (b *Bucket) Save(ctx context.Context, name string, r io.Reader, size int64, _ bool) error {
	body, err := remote.Source(r, size)
	if err != nil {
		return err
	}
	return b.put(ctx, name, &api.PutObjectInput{Key: b.key(name)}, body)
}

// Claim implements backend.Backend. If the answer to a PUT is lost, the retry finds the name taken by the first try.
// So the object holds a random word, by which the claimant knows its own.
func (b *Bucket) Claim(ctx context.Context, name string) error {
	word, input := rand.Text(), &api.PutObjectInput{Key: b.key(name)}
	if !b.unconditional.Load() {
		input.IfNoneMatch = aws.String("*")
	}
	err := b.put(ctx, name, input, strings.NewReader(word))
	if errors.Is(err, errors.ErrUnsupported) && input.IfNoneMatch != nil {
		b.unconditional.Store(true)
		return b.Claim(ctx, name)
	}
	if errors.Is(err, fs.ErrExist) {
		if holder, _ := b.readAll(ctx, name); string(holder) == word {
			return nil
		}
	}
	return err
}

// Mark implements backend.Backend. There is no rename, so for a moment a listing shows both names.
func (b *Bucket) Mark(ctx context.Context, name, replaces string) error {
	err := b.put(ctx, name, &api.PutObjectInput{Key: b.key(name)}, strings.NewReader(""))
	if err != nil || replaces == "" {
		return err
	}
	return b.Remove(ctx, replaces)
}

// Remove implements backend.Backend.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	b.listings.Take(name)
	b.blocks.Forget(name)
	b.appended.Delete(name)
	err := b.call(ctx, "remove", name, func(client *api.Client) error {
		_, err := client.DeleteObject(ctx, &api.DeleteObjectInput{Bucket: &b.url.Host, Key: b.key(name)})
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
