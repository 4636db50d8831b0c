// Package archive moves entries between stores, in one file: a tar compressed by Zstandard.
//
// Its members are jitonce.json, the entries, and end.json. Every later release must still import format 1.
// Recipes travel as the body of one more entry, so a release that knows none imports the archive all the same.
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
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	format      = 1
	startName   = "jitonce.json"
	endName     = "end.json" // holds an inventory.Total; tar itself cannot tell an end from a cut between members
	entryFolder = "entries/"
	entrySuffix = ".entry"
)

var recipesKey = entry.Key{Runtime: "recipes", Name: "for jitonce warm"}

type start struct {
	Format int `json:"format"`
}

// Exported is what Export wrote.
type Exported struct {
	inventory.Total
	Damaged int `json:"damaged"` // entries left out
	Recipes int `json:"recipes"`
}

// Export writes the items to w, each one verified, and the recipes. Large ones pass through spoolDir.
func Export(w io.Writer, items *inventory.Inventory, recipes []recipe.Recipe, spoolDir string) (done Exported, err error) {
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
	all := done.Total
	if done.Recipes = len(recipes); len(recipes) > 0 {
		size, err := addRecipes(members, recipe.Encode(recipes), spoolDir)
		if all.Add(size); err != nil {
			return done, err
		}
	}
	if err = addJSON(members, endName, all); err == nil {
		err = members.Close()
	}
	if err == nil {
		err = compressed.Close()
	}
	return done, err
}

func addRecipes(members *tar.Writer, lines []byte, spoolDir string) (size int64, err error) {
	meta := entry.Meta{Key: recipesKey, Created: time.Now()}
	e, err := entry.Seal(recipesKey.Digest(), meta, 0, bytes.NewReader(lines), int64(len(lines)), spoolDir)
	if err != nil {
		return 0, err
	}
	defer e.Close()
	return e.Size(), add(members, entryFolder+e.String()+entrySuffix, e.Size(), e.Bytes())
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
