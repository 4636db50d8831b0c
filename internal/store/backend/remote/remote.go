// Package remote holds what the backends on servers have in common: their errors, and ways to save requests.
package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// Failure makes an error that is of one kind, such as fs.ErrPermission, and says text.
//
// It wraps no client library's error, since callers would misread those. The io.ErrUnexpectedEOF of a connection that
// was cut would pass for a damaged file, and the fs.ErrNotExist of a missing token for an empty store.
func Failure(operation, name string, kind error, text string) error {
	return &fs.PathError{Op: operation, Path: cmp.Or(name, "."), Err: failure{kind, text}}
}

type failure struct {
	kind error
	text string
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

// Unreachable is the Failure for a request that got no answer.
func Unreachable(operation, name string, err error) error {
	text := "the connection failed: " + innermost(err).Error()
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		text = fmt.Sprintf("%v; name your certificate authority's file in SSL_CERT_FILE", certificate.Err)
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		text = network.Error()
	}
	return Failure(operation, name, backend.ErrUnavailable, text)
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// A server's listing gives each name's size and time, and callers often ask for those next. They are kept this long.
const listingLife = 10 * time.Second

// Listings answers Stat for the names that were listed a moment ago, which saves a request for each.
type Listings struct {
	mutex sync.Mutex
	infos map[string]backend.Info
	since time.Time
}

// Add notes a listed name.
func (l *Listings) Add(name string, info backend.Info) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.since) > listingLife {
		l.infos, l.since = map[string]backend.Info{}, time.Now()
	}
	l.infos[name] = info
}

// Take returns what is known of a name, and forgets it.
func (l *Listings) Take(name string) (info backend.Info, known bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	info, known = l.infos[name]
	delete(l.infos, name)
	return info, known && time.Since(l.since) <= listingLife
}
