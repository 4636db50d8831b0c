package valkey

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/remote"
)

// Limits implements backend.Server. Hosted servers often forbid CONFIG, and sometimes INFO.
func (d *Database) Limits(ctx context.Context) (limits backend.Limits) {
	memory := d.client.InfoMap(ctx, "memory")
	number := func(text string) int64 { value, _ := strconv.ParseInt(text, 10, 64); return value }
	limits.Capacity, limits.Used = number(memory.Item("Memory", "maxmemory")), number(memory.Item("Memory", "used_memory"))
	limits.Hidden = memory.Err() != nil
	// The other policies evict only keys that expire, which a store's do not.
	limits.Evicts = limits.Capacity > 0 && strings.HasPrefix(memory.Item("Memory", "maxmemory_policy"), "allkeys")
	limits.LargestFile = number(d.client.ConfigGet(ctx, "proto-max-bulk-len").Val()["proto-max-bulk-len"])
	return limits
}

// describe turns the library's error, if there is one, into one that backend.Backend describes.
// It gives only the code of an answer that it does not know, since an old server may quote a password back.
func describe(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	var answer redis.Error
	if !errors.As(err, &answer) {
		return remote.Unreachable(operation, name, err)
	}
	for _, known := range knownAnswers {
		if strings.Contains(answer.Error(), known.words) {
			return remote.Failure(operation, name, known.kind, known.text)
		}
	}
	code, _, _ := strings.Cut(answer.Error(), " ")
	return remote.Failure(operation, name, backend.ErrUnavailable, "the server answered "+code+"; see its log")
}

// An error inside a script comes with more words around it, so these are looked for anywhere in an answer.
var knownAnswers = []struct {
	words string
	kind  error
	text  string
}{
	{"OOM ", syscall.ENOSPC, "the server's memory is full; set JITONCE_MAX_SIZE below its maxmemory, and run `jitonce gc`"},
	{"maximum allowed size", syscall.EFBIG, "the file is larger than the server's proto-max-bulk-len"},
	{"invalid bulk length", syscall.EFBIG, "the file is larger than the server's proto-max-bulk-len"},
	{"NOAUTH", fs.ErrPermission, "the server wants a password; write the store as valkey://user:password@host:port/db"},
	{"unauthenticated", fs.ErrPermission, "the server wants a password; write the store as valkey://user:password@host:port/db"},
	{"WRONGPASS", fs.ErrPermission, "the server refused the user or the password"},
	{"without any password configured", fs.ErrPermission, "the server has no password; take it out of the URL"},
	{"NOPERM", fs.ErrPermission, "the server's ACL forbids it to this user"},
	{"ACL failure", fs.ErrPermission, "the server's ACL forbids it to this user"},
	{"DENIED", fs.ErrPermission, "the server is in protected mode; give it a password"},
	{"READONLY", syscall.EROFS, "the server is a replica; name the primary, or set JITONCE_MODE=readonly"},
	{"MISCONF", syscall.EROFS, "the server refuses writes, since it cannot save to its disk"},
	{"DB index", backend.ErrUnavailable, "the server has no database with that number"},
	{"MOVED", backend.ErrUnavailable, "the server is one node of a cluster; use a single server"},
	{"LOADING", backend.ErrUnavailable, "the server is still loading its data"},
	{"max number of clients", backend.ErrUnavailable, "the server has too many clients; raise its maxclients"},
}
