package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log"
	"sync"
	"time"
)

// An object cannot be added to, so each upload of an appended file carries all of it. Requests cost money, and some
// services allow one write a second to a key. So without a flush, a file is uploaded no more often than that.
const (
	uploadPause = time.Second
	uploadLimit = time.Minute
	// A file that has been left alone for this long is dropped from memory, and fetched if it is added to again.
	idleLife = 10 * time.Minute
)

type appendedFiles struct {
	mutex sync.Mutex
	files map[string]*appendedFile
}

type appendedFile struct {
	mutex    sync.Mutex
	data     []byte
	sent     int       // how much of data the server has
	sentAt   time.Time // zero before the first upload
	dropped  bool      // data is on the server alone
	failures int       // of uploads in a row
	timer    *time.Timer
}

func (a *appendedFiles) get(name string) *appendedFile {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.files == nil {
		a.files = map[string]*appendedFile{}
	}
	if a.files[name] == nil {
		a.files[name] = &appendedFile{}
	}
	return a.files[name]
}

// forget keeps a later upload from bringing back a file that is being removed.
func (a *appendedFiles) forget(name string) {
	a.mutex.Lock()
	file := a.files[name]
	delete(a.files, name)
	a.mutex.Unlock()
	if file != nil {
		file.mutex.Lock()
		defer file.mutex.Unlock()
		file.data, file.sent = nil, 0
	}
}

// Append implements backend.Backend. If it fails, data is left out of later uploads, since the caller writes it elsewhere.
func (b *Bucket) Append(ctx context.Context, name string, data []byte, flush bool) (err error) {
	file := b.appended.get(name)
	file.mutex.Lock()
	defer file.mutex.Unlock()
	if file.dropped {
		if file.data, err = b.readAll(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		file.dropped, file.sent = false, len(file.data)
	}
	before := len(file.data)
	file.data = append(file.data, data...)
	if flush || file.failures > 0 || time.Since(file.sentAt) >= uploadPause {
		if err = b.upload(ctx, name, file); err != nil {
			file.data = file.data[:before:before] // a request that was given up may still be reading the rest
		}
	}
	b.schedule(name, file)
	return err
}

func (b *Bucket) upload(ctx context.Context, name string, file *appendedFile) error {
	if file.sent == len(file.data) {
		return nil
	}
	if err := b.Save(ctx, name, bytes.NewReader(file.data), int64(len(file.data)), false); err != nil {
		file.failures++
		return err
	}
	file.sent, file.sentAt, file.failures = len(file.data), time.Now(), 0
	return nil
}

// schedule sets a file's timer: for its next upload if it has unsent bytes, and otherwise to drop it from memory.
func (b *Bucket) schedule(name string, file *appendedFile) {
	delay := idleLife
	if file.sent < len(file.data) && file.failures > 0 {
		delay = uploadPause << min(file.failures, 8)
	} else if file.sent < len(file.data) {
		delay = time.Until(file.sentAt.Add(uploadPause))
	}
	if file.timer != nil {
		file.timer.Reset(delay)
		return
	}
	file.timer = time.AfterFunc(delay, func() {
		file.mutex.Lock()
		defer file.mutex.Unlock()
		if file.sent == len(file.data) && time.Since(file.sentAt) >= idleLife {
			file.data, file.sent, file.dropped = nil, 0, true
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), uploadLimit)
		defer cancel()
		if err := b.upload(ctx, name, file); err != nil && file.failures == 1 {
			log.Printf("cannot add to a file in %s: %v", b.Location(), err)
		}
		b.schedule(name, file)
	})
}
