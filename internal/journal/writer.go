package journal

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	// Beyond this many unwritten events, the store has hung, and later events are dropped.
	maxPending = 1 << 16

	// After this many events, a node's hits on one entry share a line for a while.
	// A line for each rank and kernel would make a large job's journals outweigh its entries.
	detailedEvents = 1000
	foldFor        = 5 * time.Second
)

// A Writer appends events in the background, so that a slow store delays no program.
// It writes at once, since a scheduler can kill the agent at any time.
type Writer struct {
	// Only the one goroutine that is writing uses these.
	id        entry.ID
	places    []*store.Store // when one fails, the next takes over
	unflushed bool

	mutex     sync.Mutex
	pending   []Event
	count     int
	folded    map[foldedHit]*Event
	wantFlush bool
	idle      chan struct{} // closed when the writing goroutine ends; nil if there is none
}

// A foldedHit is what the hits that share a line have in common.
type foldedHit struct {
	job, session, key, entry string
	kind                     Kind
	waited                   bool
}

// NewWriter creates no file until the first event.
func NewWriter(places ...*store.Store) *Writer { return &Writer{id: entry.NewID(), places: places} }

// Write makes a whole journal at once.
func Write(s *store.Store, events []Event) error {
	return s.SaveJournal(encode(events))
}

func encode(events []Event) []byte {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for i := range events {
		_ = encoder.Encode(&events[i])
	}
	return lines.Bytes()
}

// Add records an event, and reports whether it takes a line of its own.
func (w *Writer) Add(event Event) (ownLine bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.count++; w.count > detailedEvents && (event.Kind == Hit || event.Kind == Use) {
		return w.fold(event)
	}
	if len(w.pending) < maxPending {
		w.pending = append(w.pending, event)
	}
	w.wake()
	return true
}

// fold holds a hit back for a few seconds, so that others like it can join its line.
func (w *Writer) fold(event Event) (ownLine bool) {
	name := foldedHit{event.Job, event.Session, event.Key, event.Entry, event.Kind, event.Waited > 0}
	if first := w.folded[name]; first != nil {
		first.Repeats++
		share := 1 / float64(first.Repeats+1) // its times are means, so that sums stay true
		first.Waited += (event.Waited - first.Waited) * share
		first.Seconds += (event.Seconds - first.Seconds) * share
		return false
	}
	if w.folded == nil {
		w.folded = map[foldedHit]*Event{}
		time.AfterFunc(foldFor, w.Unfold)
	}
	w.folded[name] = &event
	return true
}

// Unfold begins to write the hits that are being held back. Call it when a program ends,
// since a scheduler may kill the agent right after.
func (w *Writer) Unfold() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.folded == nil {
		return
	}
	for _, event := range slices.SortedFunc(maps.Values(w.folded), func(a, b *Event) int { return a.Time.Compare(b.Time) }) {
		if len(w.pending) < maxPending {
			w.pending = append(w.pending, *event)
		}
	}
	w.folded = nil
	w.wake()
}

// Flush makes the events visible to other nodes, waiting no longer than limit.
func (w *Writer) Flush(limit time.Duration) {
	w.Unfold()
	w.mutex.Lock()
	w.wantFlush = true
	idle := w.wake()
	w.mutex.Unlock()
	select {
	case <-idle:
	case <-time.After(limit):
	}
}

// wake starts a goroutine to write, unless one runs. It needs the mutex.
func (w *Writer) wake() <-chan struct{} {
	if w.idle == nil {
		w.idle = make(chan struct{})
		go w.drain()
	}
	return w.idle
}

func (w *Writer) drain() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for len(w.pending) > 0 || w.wantFlush {
		events, flush := w.pending, w.wantFlush
		w.pending, w.wantFlush = nil, false
		w.mutex.Unlock()
		w.write(encode(events), flush)
		w.mutex.Lock()
	}
	close(w.idle)
	w.idle = nil
}

func (w *Writer) write(lines []byte, flush bool) {
	for len(w.places) > 0 && (len(lines) > 0 || w.unflushed) {
		err := w.places[0].AppendToJournal(w.id, lines, flush)
		if w.unflushed = err == nil && !flush; err == nil {
			return
		}
		w.places = w.places[1:]
	}
}
