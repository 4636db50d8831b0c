// Package guard bounds the time that a backend may take. A call on a hung network filesystem never returns and
// cannot be interrupted, so each call runs in a goroutine that the guard can leave behind.
//
// After a time-out, or once a server has proved to be unavailable, there is an outage: every call fails at once,
// while the guard asks in the background whether the backend is back.
package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync/atomic"
	"time"

	"github.com/jitonce/jitonce/internal/store/backend"
)

// ErrHung is the answer to the call that timed out, and at once to later ones until the backend answers again.
var ErrHung = errors.New("it has stopped answering")

// An unavailable is an ErrHung that says what the backend said.
type unavailable struct{ error }

func (unavailable) Is(target error) bool { return target == ErrHung }

const (
	// A transfer gets this much more time for each byte, which is a rate of 10 MB a second.
	timePerByte = 100 * time.Nanosecond
	// These are for work that no program waits for, which may run over a slow link.
	patientLimit, patientTimePerByte = 20 * time.Second, 100 * timePerByte
	// Each call under way takes a thread and a descriptor, which count against the job's limits.
	maxCalls = 32

	firstPause   = time.Second
	longestPause = 30 * time.Second // between the probes of one outage
	longestRest  = 10 * time.Minute // before the first probe of an outage that soon follows another
)

// A Guard is a backend.Backend that stops calling the one that it wraps while that hangs.
type Guard struct {
	inner          backend.Backend
	limit, perByte time.Duration
	places         chan struct{}         // each call under way has taken an item
	outage         atomic.Pointer[error] // the answer to every call, while there is one

	patient  bool      // the limit starts again whenever a call makes progress
	slowness *slowness // nil if the backend may be slow

	// These belong to whoever has set outage, until it is cleared.
	rest      time.Duration
	recovered time.Time
}

// New wraps a backend, whose calls may each take up to limit.
func New(inner backend.Backend, limit time.Duration) *Guard {
	g := &Guard{inner: inner, limit: limit, perByte: timePerByte, places: make(chan struct{}, maxCalls)}
	for range maxCalls {
		g.places <- struct{}{}
	}
	return g
}

// NewImpatient is New for a server that programs wait for. It also gives up on one that is slow for long, since each
// kernel takes several requests, and would cost more than its compile.
func NewImpatient(inner backend.Backend, limit time.Duration) *Guard {
	g := New(inner, limit)
	g.slowness = &slowness{threshold: limit / 4}
	return g
}

// NewPatient is New with limits that only a dead server exceeds.
func NewPatient(inner backend.Backend) *Guard {
	g := New(inner, patientLimit)
	g.perByte, g.patient = patientTimePerByte, true
	return g
}

// Hung reports whether there is an outage.
func (g *Guard) Hung() bool { return g.outage.Load() != nil }

// call runs an operation that transfers size bytes.
func call[T any](ctx context.Context, g *Guard, size int64, operation func(context.Context) (T, error)) (T, error) {
	var nothing, value T
	if outage := g.outage.Load(); outage != nil {
		return nothing, *outage
	}
	if !g.enter() {
		return nothing, g.giveUp(ErrHung)
	}
	defer func() { g.places <- struct{}{} }()
	if outage := g.outage.Load(); outage != nil { // since this call began to queue
		return nothing, *outage
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var progressed atomic.Bool
	ctx = backend.WithProgress(ctx, func() { progressed.Store(true) })
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = operation(ctx)
		done <- err
	}()
	inTime, err := await(done, g.limit+time.Duration(size)*g.perByte)
	for !inTime && g.patient && progressed.Swap(false) {
		inTime, err = await(done, g.limit)
	}
	if !inTime {
		return nothing, g.giveUp(ErrHung)
	}
	if errors.Is(err, backend.ErrUnavailable) { // each further call would sit through the same retries
		return nothing, g.giveUp(unavailable{backend.Cause(err)})
	}
	return value, err
}

// enter queues for a place. A backend so slow that the queue outlasts the limit is as bad for a program as a hung one.
func (g *Guard) enter() bool {
	select {
	case <-g.places:
		return true
	default:
		inTime, _ := await(g.places, g.limit)
		return inTime
	}
}

// await counts its limit in ticks, so that a long suspension of the whole job uses up only one of them.
func await[T any](channel <-chan T, limit time.Duration) (inTime bool, value T) {
	const ticks = 8
	ticker := time.NewTicker(limit / ticks)
	defer ticker.Stop()
	for range ticks {
		select {
		case value = <-channel:
			return true, value
		case <-ticker.C:
		}
	}
	return false, value
}

// giveUp begins an outage. A backend may answer probes and still hang on some files, as Lustre does when one of its
// servers is down. Each return to it then stalls a program, so the rest before the first probe grows each time.
func (g *Guard) giveUp(cause error) error {
	if !g.outage.CompareAndSwap(nil, &cause) {
		return cause
	}
	if g.rest = min(4*g.rest, longestRest); time.Since(g.recovered) > longestRest {
		g.rest = firstPause
	}
	time.AfterFunc(g.rest, func() { g.probe(firstPause) })
	return cause
}

// probe ends the outage if the backend answers in time, with any error but backend.ErrUnavailable.
// Otherwise the next probe follows a pause. None begins until the last has returned, so an outage of any length leaves
// only one more thread in the kernel.
func (g *Guard) probe(pause time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), g.limit)
	defer cancel()
	if _, err := g.inner.List(ctx, "", "v"); ctx.Err() != nil || errors.Is(err, backend.ErrUnavailable) {
		time.AfterFunc(pause, func() { g.probe(min(2*pause, longestPause)) })
		return
	}
	g.recovered = time.Now()
	g.outage.Store(nil)
	log.Printf("the store %s answers again", g.Location())
}

func (g *Guard) do(ctx context.Context, size int64, operation func(context.Context) error) error {
	_, err := call(ctx, g, size, func(ctx context.Context) (any, error) { return nil, operation(ctx) })
	return err
}

// Location implements backend.Backend.
func (g *Guard) Location() string { return g.inner.Location() }

// Watch implements backend.Server. It needs no limit, since it does not wait.
func (g *Guard) Watch(ctx context.Context, stem string) <-chan struct{} {
	if server, ok := g.inner.(backend.Server); ok {
		return server.Watch(ctx, stem)
	}
	return nil
}

// Limits implements backend.Server.
func (g *Guard) Limits(ctx context.Context) (limits backend.Limits) {
	if server, ok := g.inner.(backend.Server); ok {
		limits, _ = call(ctx, g, 0, func(ctx context.Context) (backend.Limits, error) { return server.Limits(ctx), nil })
	}
	return limits
}

// Check implements backend.Backend.
func (g *Guard) Check(ctx context.Context, folder string, create bool) error {
	return g.do(ctx, 0, func(ctx context.Context) error { return g.inner.Check(ctx, folder, create) })
}

// List implements backend.Backend.
func (g *Guard) List(ctx context.Context, folder, prefix string) ([]string, error) {
	began := time.Now()
	names, err := call(ctx, g, 0, func(ctx context.Context) ([]string, error) { return g.inner.List(ctx, folder, prefix) })
	if err == nil && g.slowness.lasts(began) { // every lookup begins with a listing, so those are enough to go by
		return nil, g.giveUp(unavailable{fmt.Errorf("it keeps taking more than %v to answer", g.slowness.threshold)})
	}
	return names, err
}

// Stat implements backend.Backend.
func (g *Guard) Stat(ctx context.Context, name string) (backend.Info, error) {
	return call(ctx, g, 0, func(ctx context.Context) (backend.Info, error) { return g.inner.Stat(ctx, name) })
}

// Append implements backend.Backend.
func (g *Guard) Append(ctx context.Context, name string, data []byte, flush bool) error {
	return g.do(ctx, int64(len(data)), func(ctx context.Context) error { return g.inner.Append(ctx, name, data, flush) })
}

// Claim implements backend.Backend.
func (g *Guard) Claim(ctx context.Context, name string) error {
	return g.do(ctx, 0, func(ctx context.Context) error { return g.inner.Claim(ctx, name) })
}

// Mark implements backend.Backend.
func (g *Guard) Mark(ctx context.Context, name, replaces string) error {
	return g.do(ctx, 0, func(ctx context.Context) error { return g.inner.Mark(ctx, name, replaces) })
}

// Remove implements backend.Backend.
func (g *Guard) Remove(ctx context.Context, name string) error {
	return g.do(ctx, 0, func(ctx context.Context) error { return g.inner.Remove(ctx, name) })
}

// Save implements backend.Backend.
func (g *Guard) Save(ctx context.Context, name string, r io.Reader, size int64, durable bool) error {
	return g.do(ctx, size, func(ctx context.Context) error { return g.inner.Save(ctx, name, r, size, durable) })
}

// Open implements backend.Backend.
func (g *Guard) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	return g.open(ctx, func(ctx context.Context) (io.ReadCloser, int64, error) {
		return g.inner.Open(ctx, name, offset, length)
	})
}

// OpenUnchecked implements backend.Backend.
func (g *Guard) OpenUnchecked(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	return g.open(ctx, func(ctx context.Context) (io.ReadCloser, int64, error) { return g.inner.OpenUnchecked(ctx, name) })
}

// open returns a reader whose every read has a limit too.
func (g *Guard) open(ctx context.Context, open func(context.Context) (io.ReadCloser, int64, error)) (io.ReadCloser, int64, error) {
	r := &guardedReader{guard: g}
	ctx, r.cancel = context.WithCancel(ctx) // it must last until Close
	size, err := call(ctx, g, 0, func(context.Context) (size int64, err error) {
		r.inner, size, err = open(ctx)
		return size, err
	})
	if err != nil {
		r.cancel()
		return nil, 0, err
	}
	return r, size, nil
}

type guardedReader struct {
	guard  *Guard
	inner  io.ReadCloser
	cancel func()
}

func (r *guardedReader) Read(data []byte) (int, error) {
	own := make([]byte, len(data)) // a read that timed out may still write to its buffer
	count, err := call(context.Background(), r.guard, int64(len(own)), func(context.Context) (int, error) { return r.inner.Read(own) })
	return copy(data, own[:count]), err
}

// Close does not wait, since closing can hang too.
func (r *guardedReader) Close() error {
	r.cancel()
	go r.inner.Close()
	return nil
}
