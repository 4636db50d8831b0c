package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"
)

// A file that has been left alone for this long is dropped from memory, and fetched if it is added to again.
const idleLife = 10 * time.Minute

// An object cannot be added to, so each Append uploads the whole file. Only one Bucket writes it, and keeps its bytes.
type appendedFile struct {
	mutex   sync.Mutex
	data    []byte
	dropped bool // data is on the server alone
	idle    *time.Timer
}

func (f *appendedFile) drop() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.data, f.dropped = nil, true
}

// Append implements backend.Backend. If it fails, data is left out of later uploads, since the caller writes it elsewhere.
func (b *Bucket) Append(ctx context.Context, name string, data []byte, _ bool) (err error) {
	if len(data) == 0 {
		return nil
	}
	found, _ := b.appended.LoadOrStore(name, &appendedFile{})
	file := found.(*appendedFile)
	file.mutex.Lock()
	defer file.mutex.Unlock()
	if file.idle == nil {
		file.idle = time.AfterFunc(idleLife, file.drop)
	}
	file.idle.Reset(idleLife)
	if file.dropped {
		if file.data, err = b.readAll(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		file.dropped = false
	}
	whole := slices.Concat(file.data, data)
	if err = b.Save(ctx, name, bytes.NewReader(whole), int64(len(whole)), false); err == nil {
		file.data = whole
	}
	return err
}
