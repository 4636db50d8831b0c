package journal

import (
	"bytes"
	"encoding/json"
	"log"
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

	// After this many events, a node's hits on one entry share a line for a while, and so do its bypasses of one kernel.
	// A line for each rank and kernel would make a large job's journals outweigh its entries.
	detailedEvents = 1000
	foldFor        = 5 * time.Second

	// A journal ends at about this size and another begins, so that gc can bound those of a job that never ends.
	maxFileSize = 1 << 20
	// After a failure, the store is left alone for this long, except by a flush.
	retryDelay = time.Second
	// On a server each write is a request, so there hits are written no more often than this.
	remotePause = time.Second
)

// A Writer appends events in the background, so that a slow store delays no program.
// It writes at once, since a scheduler can kill the agent at any time.
type Writer struct {
	// Only the one goroutine that is writing uses these.
	main, spare *file     // spare, if there is one, takes the lines while main fails
	stray       []byte    // the lines in the spare's present file, which move to main when that works again
	failedAt    time.Time // zero while main works
	wroteAt     time.Time

	hurried chan struct{} // has an item if the pending events must not be held back

	mutex     sync.Mutex
	pending   []Event
	count     int
	folded    map[likeness]*Event
	wantFlush bool
	idle      chan struct{} // closed when the writing goroutine ends; nil if there is none
}

// A likeness is what the events that share a line have in common.
type likeness struct {
	job, session, runtime, name, key, entry, reason string
	kind                                            Kind
	waited                                          bool
}

// NewWriter creates no file until the first event. A second place is used for as long as the first one fails.
func NewWriter(places ...*store.Store) *Writer {
	w := &Writer{main: &file{store: places[0]}, hurried: make(chan struct{}, 1)}
	if len(places) > 1 {
		w.spare = &file{store: places[1]}
	}
	return w
}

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
	if w.count++; w.count > detailedEvents && (event.Kind == Hit || event.Kind == Use || event.Kind == Bypass) {
		return w.fold(event)
	}
	if len(w.pending) < maxPending {
		w.pending = append(w.pending, event)
	}
	// A container's agent dies with its program. A hit that is lost so matters little, but users count the compiles.
	if event.Kind != Hit && event.Kind != Use && !IsHelper(event.Runtime) {
		w.hurry()
	}
	w.wake()
	return true
}

// fold holds an event back for a few seconds, so that others like it can join its line.
func (w *Writer) fold(event Event) (ownLine bool) {
	name := likeness{event.Job, event.Session, event.Runtime, event.Name, event.Key, event.Entry, event.Reason, event.Kind, event.Waited > 0}
	if first := w.folded[name]; first != nil {
		first.Repeats++
		share := 1 / float64(first.Repeats+1) // its times are means, so that sums stay true
		first.Waited += (event.Waited - first.Waited) * share
		first.Seconds += (event.Seconds - first.Seconds) * share
		return false
	}
	if w.folded == nil {
		w.folded = map[likeness]*Event{}
		time.AfterFunc(foldFor, w.Unfold)
	}
	w.folded[name] = &event
	return true
}

// Unfold begins to write the events that are being held back. Call it when a program ends,
// since a scheduler may kill the agent right after.
func (w *Writer) Unfold() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.hurry(); w.folded == nil {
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
	w.hurry()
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
		w.pace()
		events, flush := w.pending, w.wantFlush
		w.pending, w.wantFlush = nil, false
		w.mutex.Unlock()
		w.write(encode(events), flush)
		w.mutex.Lock()
	}
	close(w.idle)
	w.idle = nil
}

// pace holds events back so that they share a request to a server. It needs the mutex.
func (w *Writer) pace() {
	if !w.main.store.IsRemote() {
		return
	}
	w.mutex.Unlock()
	defer w.mutex.Lock()
	select {
	case <-w.hurried:
	case <-time.After(time.Until(w.wroteAt.Add(remotePause))):
	}
	w.wroteAt = time.Now()
}

// hurry ends the pause of pace, or does without the next.
func (w *Writer) hurry() {
	select {
	case w.hurried <- struct{}{}:
	default:
	}
}

func (w *Writer) write(lines []byte, flush bool) {
	if flush || time.Since(w.failedAt) >= retryDelay {
		err := w.main.append(append(w.stray, lines...), flush)
		if err == nil {
			if w.stray != nil {
				w.spare.remove()
			}
			w.stray, w.failedAt = nil, time.Time{}
			return
		}
		if w.failedAt.IsZero() {
			log.Printf("cannot write a journal in %s: %v", w.main.store.Location(), err)
		}
		w.failedAt = time.Now()
	}
	if w.spare != nil && w.spare.append(lines, flush) == nil {
		if w.stray = append(w.stray, lines...); w.spare.size == 0 { // that file is full, and stays on the node
			w.stray = nil
		}
	}
}

// A file is the journal that is being written in one place.
type file struct {
	store     *store.Store
	id        entry.ID
	size      int // 0 until the next line begins a journal
	unflushed bool
}

func (f *file) append(lines []byte, flush bool) error {
	if len(lines) == 0 && !f.unflushed {
		return nil
	}
	fresh := f.size == 0
	if fresh {
		f.id = entry.NewID()
	}
	full := f.size+len(lines) >= maxFileSize
	err := f.store.AppendToJournal(f.id, lines, flush || full)
	if err != nil && fresh { // or each try would leave a file, with lines that the next try repeats
		_ = f.store.RemoveJournal(f.id)
	}
	// After a failure the last line may be cut short, so nothing more goes into that file.
	if f.size, f.unflushed = f.size+len(lines), !flush; err != nil || full {
		f.size, f.unflushed = 0, false
	}
	return err
}

func (f *file) remove() {
	_ = f.append(nil, true) // which closes it
	_, f.size = f.store.RemoveJournal(f.id), 0
}
