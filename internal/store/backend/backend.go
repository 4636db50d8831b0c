// Package backend defines the storage under a store: named files that never change, and empty names that carry
// their meaning in the name. Package store writes the format once over this interface, so a new kind of store is
// a new Backend that passes backendtest.Run, and nothing else.
package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// A Backend holds files under slash-separated names, such as "v1/objects/ab/KEY.ID.entry". Folders are made as needed.
//
// Any number of goroutines, processes and nodes may call it at once, and any call may be repeated after a failure.
// A missing file gives fs.ErrNotExist, and a full medium syscall.ENOSPC or syscall.EDQUOT. A file that is too large
// gives syscall.EFBIG, and a server that cannot be used just now ErrUnavailable. Except by Append,
// no name is ever given new contents, so a backend may cache what it has read.
type Backend interface {
	// Location is what the user called the store. It is shown in messages, so it holds no secret.
	Location() string
	// Check confirms that a folder exists, making it first if create is set, and that only trusted users can write it.
	Check(ctx context.Context, folder string, create bool) error
	// List returns the names in a folder that start with prefix, in any order and without the folder's own name.
	// It shows what other nodes have done by now, never a cached answer. A missing folder is empty.
	List(ctx context.Context, folder, prefix string) ([]string, error)
	// Stat describes a name that List has shown.
	Stat(ctx context.Context, name string) (Info, error)
	// Open reads up to length bytes from offset, or the rest if length is 0. It also returns the whole file's size.
	// It refuses a file that an untrusted user could have written.
	// Another node's new file may seem to be missing until List has shown it.
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error)
	// OpenUnchecked reads a whole file, whoever could have written it. Never use it for code.
	OpenUnchecked(ctx context.Context, name string) (io.ReadCloser, int64, error)
	// Save makes a file of size bytes, whole or not at all. A durable one survives a power cut.
	Save(ctx context.Context, name string, r io.Reader, size int64, durable bool) error
	// Append adds to a file that only this Backend writes. Other nodes may not see the data until a flush.
	Append(ctx context.Context, name string, data []byte, flush bool) error
	// Claim makes an empty name. Of several who try, one wins and the others get fs.ErrExist.
	Claim(ctx context.Context, name string) error
	// Mark makes an empty name, which may exist already, and removes the name that it replaces, if there is one.
	Mark(ctx context.Context, name, replaces string) error
	// Remove deletes a name, or a folder that is empty. One that is already gone is no error.
	// If another node made it, List must have shown it: until then, a network filesystem may remember "not found".
	Remove(ctx context.Context, name string) error
}

// A Server is a Backend that can do more than a filesystem.
type Server interface {
	// Watch returns at once. Until ctx ends, its channel gets a value after each change to a name that is stem, a dot
	// and more. The first value says that the watch has begun. It may never come, and later ones may be lost.
	Watch(ctx context.Context, stem string) <-chan struct{}
	// Limits asks the server for its own.
	Limits(ctx context.Context) Limits
}

// Limits are a server's, in bytes. One that it lacks or does not tell is 0.
type Limits struct {
	Capacity, Used, LargestFile int64
	Evicts                      bool // when full, it drops files instead of refusing new ones
	Hidden                      bool // it may have a capacity, but will not tell
}

// Info describes a file.
type Info struct {
	Type     fs.FileMode // 0 for a plain file, fs.ModeDir for a folder
	Size     int64
	Modified time.Time // by the storage's clock
	Read     time.Time // when it was last read, where the storage records that
	Mine     bool      // whether this user wrote it
	Owner    int       // a uid, or 0 where the storage has none
}

// Access says who may write a store, and so whose files can be trusted.
type Access int

// The kinds of access.
const (
	Private Access = iota // its user alone, from any node
	Node                  // its user alone, from this node only
	Group                 // the members of a group
	Foreign               // whoever owns it; this user only reads
)

// Vouched may be added to a kind of access. The user then answers for the store, whatever its owners and modes say.
const Vouched Access = 1 << 8

// Why a backend refuses to read.
var (
	ErrUntrusted = errors.New("a stranger could write to it")
	ErrNotAFile  = errors.New("it is not a file")
)

// ErrUnavailable says that a server is down or failing, even after the retries that its service asks for.
var ErrUnavailable = errors.New("the server is unavailable")

// Cause leaves out of an error the operation and the name, which mean little to a user who asked about the whole store.
func Cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

type progressKey struct{}

// WithProgress returns a context on which Progress calls note.
func WithProgress(ctx context.Context, note func()) context.Context {
	return context.WithValue(ctx, progressKey{}, note)
}

// Progress is called between the requests of one call, such as the pages of a listing.
// If no program is waiting for the call, its time limit then starts again.
func Progress(ctx context.Context) {
	if note, ok := ctx.Value(progressKey{}).(func()); ok {
		note()
	}
}
