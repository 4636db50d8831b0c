package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/node/host"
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
	places   []*store.Dir // when one fails, the next takes over
	file     *os.File
	unsynced bool

	mutex    sync.Mutex
	pending  []Event
	count    int
	folded   map[foldedHit]*Event
	wantSync bool
	work     chan struct{} // holds one signal for each new idle
	idle     chan struct{} // closed when the background work ends; nil if there is none
}

type foldedHit struct {
	job, session, key, entry string
	kind                     Kind
	waited                   bool
}

// NewWriter creates no file until the first event. The writer lasts as long as the process.
func NewWriter(places ...*store.Dir) *Writer {
	w := &Writer{places: places, work: make(chan struct{}, 1)}
	go func() { // a goroutine for each event would spend more on growing its stack than on writing
		for range w.work {
			w.drain()
		}
	}()
	return w
}

// Write makes a whole journal at once.
func Write(dir *store.Dir, events iter.Seq[Event]) error {
	file, err := dir.CreateJournal(newName())
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	for event := range events {
		_ = encoder.Encode(&event) // Flush reports what went wrong
	}
	return errors.Join(buffer.Flush(), file.Close())
}

func newName() string { return entry.NewID().String() + suffix }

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

// Unfold begins to write the hits that are being held back. Call it when a program ends, as the agent may be next.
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
	w.wantSync = true
	idle := w.wake()
	w.mutex.Unlock()
	select {
	case <-idle:
	case <-time.After(limit):
	}
}

func (w *Writer) wake() <-chan struct{} {
	if w.idle == nil {
		w.idle = make(chan struct{})
		w.work <- struct{}{}
	}
	return w.idle
}

func (w *Writer) drain() {
	for {
		w.mutex.Lock()
		events, wantSync := w.pending, w.wantSync
		w.pending, w.wantSync = nil, false
		if len(events) == 0 && !wantSync {
			close(w.idle)
			w.idle = nil
			w.mutex.Unlock()
			return
		}
		w.mutex.Unlock()
		w.write(events)
		if wantSync {
			w.sync()
		}
	}
}

// sync sends what was written to a file server. On a local disk, every reader sees it already.
func (w *Writer) sync() {
	if w.file != nil && w.unsynced {
		if filesystem, _ := host.FilesystemOf(w.file.Name()); filesystem.Shared {
			_ = w.file.Sync()
		}
		w.unsynced = false
	}
}

func (w *Writer) write(events []Event) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for i := range events {
		_ = encoder.Encode(&events[i])
	}
	for lines.Len() > 0 && len(w.places) > 0 {
		var err error
		if w.file == nil {
			w.file, err = w.places[0].CreateJournal(newName())
		}
		if err == nil {
			if _, err = w.file.Write(lines.Bytes()); err == nil {
				w.unsynced = true
				return
			}
			w.file.Close()
		}
		w.file, w.places = nil, w.places[1:]
	}
}
