package store

import (
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
)

// An Item is an Object with what a listing of the whole store adds.
type Item struct {
	Object
	Size     int64
	Modified time.Time
}

// Walk visits every entry, those of a pack together. It passes over files that jitonce did not write.
// An entry that is being packed meanwhile may be visited twice, but is not missed.
func (d *Dir) Walk(visit func(Item) error) error {
	d.shelf.expire()
	if err := d.walkLoose(visit); err != nil {
		return err
	}
	packs, _, err := d.shelf.current()
	seen := map[entry.Ref]bool{}
	for _, p := range packs {
		for i := 0; err == nil && p != nil && i < len(p.members); i++ {
			if m := p.members[i]; !seen[m.ref] {
				seen[m.ref] = true
				err = visit(Item{Object{Ref: m.ref}, m.size, time.Unix(0, m.modified)})
			}
		}
	}
	return err
}

func (d *Dir) walkLoose(visit func(Item) error) error {
	return d.eachInShards(func(path string) error {
		ref, ok := parseEntryName(filepath.Base(path))
		if !ok || path != d.entryPath(ref) || d.shelf.locate(ref) != nil {
			return nil
		}
		info, err := os.Lstat(path)
		if isGone(err) {
			return nil
		}
		if err != nil {
			return err
		}
		return visit(Item{Object{Ref: ref}, info.Size(), info.ModTime()})
	})
}

// Leftovers visits each lease, beat and temporary file: those of live jobs too, so judge them by age.
func (d *Dir) Leftovers(visit func(path string, info fs.FileInfo) error) error {
	offer := func(path string) error {
		name := filepath.Base(path)
		if _, isLease := parseLeaseName(name); !isLease && !isTemporary(name) {
			return nil
		}
		if info, err := os.Lstat(path); err == nil {
			return visit(path, info)
		}
		return nil
	}
	if err := d.eachInShards(offer); err != nil {
		return err
	}
	return d.eachIn(d.path(packsFolder), offer)
}

func isTemporary(name string) bool {
	stem, found := strings.CutSuffix(name, temporarySuffix)
	random := filepath.Ext(stem)
	_, err := entry.ParseID(strings.TrimPrefix(random, "."))
	final := []string{strings.TrimSuffix(stem, random)}
	_, isEntry := parseEntryName(final[0])
	return found && err == nil && (isEntry || idsIn(final, packSuffix) != nil || idsIn(final, catalogSuffix) != nil)
}

func (d *Dir) eachInShards(visit func(path string) error) error {
	shards, err := d.list(d.path(objectsFolder))
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if prefix, err := hex.DecodeString(shard); err != nil || len(prefix) != 1 {
			continue
		}
		if err := d.eachIn(d.path(objectsFolder, shard), visit); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dir) eachIn(dir string, visit func(path string) error) error {
	names, err := d.list(dir)
	for i := 0; err == nil && i < len(names); i++ {
		err = visit(dir + "/" + names[i])
	}
	return err
}

// NewerFormats names the folders, such as v2, that a later jitonce keeps in this store. Nothing here touches them.
func (d *Dir) NewerFormats() []string {
	var newer []string
	names, _ := d.list(d.root)
	for _, name := range names {
		if number, err := strconv.Atoi(strings.TrimPrefix(name, "v")); err == nil && name[0] == 'v' && number > 1 {
			newer = append(newer, name)
		}
	}
	return newer
}
