// Package valkey keeps a store in one database of a Valkey or Redis server, under these keys:
//
//	{jitonce}:index       a sorted set with a member for each name: FOLDER|BASE|SIZE SECONDS MICROSECONDS WORD
//	{jitonce}:file:NAME   the bytes of a file; a mark, a lease or a folder has none
//	{jitonce}:upload:WORD a large file that is being written; it expires
//
// A server may evict any key. A file that has lost its bytes is just missing. A revocation must not be lost while
// its entry stays, which is why all the names are in one key: if that goes, the whole store is empty.
//
// Every change is one call of change.lua. The braces put all the keys in one slot, as a script on a cluster needs.
package valkey

import (
	"context"
	"crypto/tls"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

const (
	indexKey     = "{jitonce}:index"
	filePrefix   = "{jitonce}:file:"
	uploadPrefix = "{jitonce}:upload:"

	// The server does one thing at a time, so no request may be long.
	pageSize  = 1000
	readPiece = 8 << 20
	// A server hangs up on a request above its proto-max-bulk-len, which cannot be set below this.
	writePiece = 1 << 20
	// A connection that has been idle for this long is not used again, since a NAT may have forgotten it.
	idleLife = time.Minute
)

// A Database implements backend.Server. Keys have no owner that it could check, so it trusts all of them.
type Database struct {
	url      storeurl.URL
	client   *redis.Client
	readOnly bool
	listings remote.Listings
	blocks   remote.Blocks
	watchers watchers
}

// New touches nothing. It connects at the first call.
func New(u storeurl.URL, access backend.Access) *Database {
	logging.Disable() // the library would print each failed try on stderr
	number, _ := strconv.Atoi(u.Path)
	options := &redis.Options{
		Addr: u.Host, Username: u.User, Password: u.Password, DB: number,
		// A guard sets the limits for programs. These only end the requests that it has left behind.
		ContextTimeoutEnabled: true, ReadTimeout: 30 * time.Second, DialerRetries: 1,
		MaxRetries: 3, MinRetryBackoff: 50 * time.Millisecond, MaxRetryBackoff: 500 * time.Millisecond,
		// A server takes 10,000 connections by default, and a job may have a thousand agents.
		PoolSize: 8, PipelinePoolSize: -1, ConnMaxIdleTime: idleLife,
		// Each of these would cost a round trip for every new connection.
		DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if u.Scheme == "rediss" || u.Scheme == "valkeys" {
		options.TLSConfig = &tls.Config{}
	}
	return &Database{url: u, client: redis.NewClient(options), readOnly: access&^backend.Vouched == backend.Foreign}
}

// Location implements backend.Backend.
func (d *Database) Location() string { return d.url.String() }

// Check implements backend.Backend.
func (d *Database) Check(ctx context.Context, folder string, create bool) error {
	members, err := search(ctx, d.client, membersOf(folder)).Result()
	switch {
	case err != nil || len(members) > 0:
		return describe("list", folder, err)
	case !create:
		return &fs.PathError{Op: "list", Path: folder, Err: fs.ErrNotExist}
	}
	return d.change(ctx, "folder", folder, "")
}

// List implements backend.Backend.
func (d *Database) List(ctx context.Context, folder, prefix string) ([]string, error) {
	names := map[string]bool{} // a file that grows between two pages may be on both
	for query := startingWith(folder + "|" + prefix); ; {
		members, err := search(ctx, d.client, query).Result()
		if err != nil {
			return nil, describe("list", folder, err)
		}
		for _, member := range members {
			if name, info, ok := parseMember(member); ok {
				names[name] = true
				d.listings.Add(path.Join(folder, name), info)
			}
		}
		if len(members) < pageSize {
			return slices.Collect(maps.Keys(names)), nil
		}
		query.Min = "(" + members[pageSize-1]
		backend.Progress(ctx)
	}
}

// Stat implements backend.Backend.
func (d *Database) Stat(ctx context.Context, name string) (backend.Info, error) {
	if info, known := d.listings.Take(name); known {
		return info, nil
	}
	members, err := search(ctx, d.client, membersOf(name)).Result()
	if err != nil {
		return backend.Info{}, describe("stat", name, err)
	}
	return infoAmong(members, name)
}

func search(ctx context.Context, server redis.Cmdable, query *redis.ZRangeBy) *redis.StringSliceCmd {
	return server.ZRangeByLex(ctx, indexKey, query) //nolint:staticcheck // its successor needs Redis 6.2
}

// startingWith asks for the first page of the index's members that begin with a text.
func startingWith(text string) *redis.ZRangeBy {
	return &redis.ZRangeBy{Min: "[" + text, Max: "(" + text + "\xff", Count: pageSize}
}

// membersOf asks for a name's own member.
func membersOf(name string) *redis.ZRangeBy {
	folder, base := path.Split(name)
	return startingWith(strings.TrimSuffix(folder, "/") + "|" + base + "|")
}

func infoAmong(members []string, name string) (backend.Info, error) {
	for _, member := range members {
		if _, info, ok := parseMember(member); ok {
			return info, nil
		}
	}
	return backend.Info{}, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
}

// parseMember returns a name without its folder. The size of a folder is written as -1.
func parseMember(member string) (name string, info backend.Info, ok bool) {
	parts := strings.Split(member, "|")
	if len(parts) != 3 || parts[1] == "" {
		return "", info, false
	}
	var seconds, microseconds int64
	_, err := fmt.Sscan(parts[2], &info.Size, &seconds, &microseconds)
	if info.Modified, info.Mine = time.Unix(seconds, microseconds*1000), true; info.Size < 0 {
		info.Type, info.Size = fs.ModeDir, 0
	}
	return parts[1], info, err == nil
}
