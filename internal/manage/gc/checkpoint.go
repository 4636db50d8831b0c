package gc

import (
	"encoding/binary"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

// A checkpoint is this line and then the fields of a state, as varints, with each list's length in front of it.
// A release that changes the fields or the phases changes the line, and starts anew where it finds another.
const checkpointMagic = "jitonce gc 2\n"

// encode also records the attempt at which this checkpoint was reached.
func (s *state) encode(attempt int) []byte {
	data := []byte(checkpointMagic)
	add := func(numbers ...int64) {
		for _, number := range numbers {
			data = binary.AppendVarint(data, number)
		}
	}
	add(int64(attempt), int64(s.phase), int64(s.cursor), int64(s.keep), s.room)
	for _, items := range [][]inventory.Item{s.items, s.doomed} {
		add(int64(len(items)))
		for _, item := range items {
			data = store.AppendRef(data, item.Ref)
			add(item.Size, item.Used.UnixNano())
		}
	}
	for i := range s.items {
		if data = append(data, 0); i < len(s.carried) && s.carried[i] {
			data[len(data)-1] = 1
		}
	}
	add(int64(len(s.revoked)))
	for _, ref := range s.revoked {
		data = store.AppendRef(data, ref)
	}
	for _, files := range [][]store.File{s.hints, s.journals} {
		add(int64(len(files)))
		for _, file := range files {
			add(file.Size, file.Modified.UnixNano(), int64(len(file.Name())))
			data = append(data, file.Name()...)
		}
	}
	return data
}

// decodeCheckpoint returns the state of a new round for anything that encode did not write.
func decodeCheckpoint(in *store.Store, data []byte) (s state, attempt int) {
	d := &decoder{data: data}
	if string(d.take(len(checkpointMagic))) != checkpointMagic {
		return state{}, 0
	}
	attempt, s.phase, s.cursor, s.keep, s.room = int(d.number()), uint64(d.number()), uint64(d.number()), uint64(d.number()), d.number()
	for _, items := range []*[]inventory.Item{&s.items, &s.doomed} {
		for left := d.length(); left > 0 && !d.failed; left-- {
			*items = append(*items, inventory.Item{Ref: d.ref(), Size: d.number(), Used: time.Unix(0, d.number())})
		}
	}
	for _, flag := range d.take(len(s.items)) {
		s.carried = append(s.carried, flag != 0)
	}
	for left := d.length(); left > 0 && !d.failed; left-- {
		s.revoked = append(s.revoked, d.ref())
	}
	for _, files := range []*[]store.File{&s.hints, &s.journals} {
		for left := d.length(); left > 0 && !d.failed; left-- {
			info := backend.Info{Size: d.number(), Modified: time.Unix(0, d.number())}
			file, ok := in.FileNamed(string(d.take(d.length())), info)
			*files, d.failed = append(*files, file), d.failed || !ok
		}
	}
	if d.failed || len(d.data) > 0 {
		return state{}, 0
	}
	return s, attempt
}

// A decoder gives zeros once its data has run out.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) take(size int) (taken []byte) {
	if d.failed = d.failed || size > len(d.data); d.failed {
		return make([]byte, size)
	}
	taken, d.data = d.data[:size], d.data[size:]
	return taken
}

func (d *decoder) number() int64 {
	number, size := binary.Varint(d.data)
	d.failed = d.failed || size <= 0
	d.take(max(size, 0))
	return number
}

func (d *decoder) length() int {
	length := d.number()
	if d.failed = d.failed || length < 0 || length > int64(len(d.data)); d.failed {
		return 0
	}
	return int(length)
}

func (d *decoder) ref() entry.Ref { return store.DecodeRef(d.take(store.RefSize)) }
