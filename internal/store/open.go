package store

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
	"github.com/jitonce/jitonce/internal/store/backend/s3"
	"github.com/jitonce/jitonce/internal/store/backend/valkey"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// Open returns the store at a location that a user named, with its password if it has one.
func Open(location string, access backend.Access) *Store {
	return New(Unhurried(BackendAt(location, access)))
}

// A backend on a server keeps connections and is never closed, so a process makes only one for each.
var servers sync.Map

// BackendAt chooses the kind of backend for a location that package config has checked.
func BackendAt(location string, access backend.Access) backend.Backend {
	if !storeurl.Is(location) {
		return dir.New(location, access)
	}
	u, _ := storeurl.Parse(location)
	type name struct {
		storeurl.URL
		backend.Access
	}
	connect, _ := servers.LoadOrStore(name{u, access}, sync.OnceValue(func() backend.Backend {
		if u.Scheme == "s3" {
			return s3.New(u)
		}
		return valkey.New(u, access)
	}))
	return connect.(func() backend.Backend)()
}

// Unhurried prepares a backend for work that no program waits for. A filesystem may then take as long as it needs,
// since a healthy one can be slow to sync. A server gets a generous limit, since it may never answer.
func Unhurried(b backend.Backend) backend.Backend {
	if storeurl.Is(b.Location()) {
		return guard.NewPatient(b)
	}
	return b
}

// IsRemote reports whether the store is on a server, where each call is a request and files have no owners.
func (s *Store) IsRemote() bool { return storeurl.Is(s.Location()) }

// Watch signals changes to a key's entries and lease, as backend.Server describes. It is nil if waiters must poll.
func (s *Store) Watch(ctx context.Context, key entry.Digest) <-chan struct{} {
	if server, ok := s.backend.(backend.Server); ok {
		return server.Watch(ctx, keyName(key, ""))
	}
	return nil
}

// Limits returns what the store's server says of its own, if anything.
func (s *Store) Limits() backend.Limits {
	if server, ok := s.backend.(backend.Server); ok {
		return server.Limits(background)
	}
	return backend.Limits{}
}

// TryClaims finds out whether the store can be written, and whether a second claim of one name fails as it should.
// It leaves nothing behind.
func (s *Store) TryClaims() (exclusive bool, err error) {
	name := "owner." + entry.NewID().String() + temporarySuffix
	if err := s.backend.Claim(background, name); err != nil {
		return false, err
	}
	err = s.backend.Claim(background, name)
	if exclusive = errors.Is(err, fs.ErrExist); exclusive {
		err = nil
	}
	return exclusive, errors.Join(err, s.remove(name))
}
