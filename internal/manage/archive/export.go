// Package archive moves entries between stores, in one file: a tar compressed by Zstandard.
//
// Its members are jitonce.json, the entries, and end.json. Every later release must still import format 1.
package archive

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	format      = 1
	startName   = "jitonce.json"
	endName     = "end.json" // holds an inventory.Total; tar itself cannot tell an end from a cut between members
	entryFolder = "entries/"
	entrySuffix = ".entry"
)

type start struct {
	Format int `json:"format"`
}

// Exported is what Export wrote.
type Exported struct {
	inventory.Total
	Damaged int `json:"damaged"` // entries left out
}

// Export writes the items to w, each one verified. Large ones pass through spoolDir.
func Export(w io.Writer, items *inventory.Inventory, spoolDir string) (done Exported, err error) {
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(2))
	if err != nil {
		return done, err
	}
	defer compressed.Close()
	members := tar.NewWriter(compressed)
	if err := addJSON(members, startName, start{format}); err != nil {
		return done, err
	}
	items.Progress.Stage("exporting entries", len(items.Items))
	for _, item := range items.Items {
		items.Progress.Add(1)
		e, err := items.Store.Load(item.Ref, spoolDir)
		switch {
		case errors.Is(err, fs.ErrNotExist): // evicted since the listing
		case errors.Is(err, entry.ErrDamaged) || errors.Is(err, store.ErrUntrusted):
			done.Damaged++
		case err != nil:
			return done, fmt.Errorf("cannot read an entry: %w", err)
		default:
			err = add(members, entryFolder+e.String()+entrySuffix, e.Size(), e.Bytes())
			if e.Close(); err != nil {
				return done, err
			}
			done.Add(e.Size())
		}
	}
	if err = addJSON(members, endName, done.Total); err == nil {
		err = members.Close()
	}
	if err == nil {
		err = compressed.Close()
	}
	return done, err
}

func add(members *tar.Writer, name string, size int64, content io.Reader) error {
	err := members.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Unix(0, 0)})
	if err == nil {
		_, err = io.Copy(members, content)
	}
	return err
}

func addJSON(members *tar.Writer, name string, value any) error {
	text, _ := json.Marshal(value)
	return add(members, name, int64(len(text)), bytes.NewReader(text))
}
