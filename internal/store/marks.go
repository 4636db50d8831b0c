package store

import (
	"errors"
	"os"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
)

const (
	epochPrefix = "epoch."
	asidePrefix = "aside."
)

// Marks implements Store.
func (d *Dir) Marks(create bool) (Marks, error) {
	d.shelf.expire()
	err := d.checkFolders()
	if isGone(err) && d.reveal(d.path()) {
		err = d.checkFolders()
	}
	if isGone(err) && create {
		if err = d.withParents(d.path(), func() error { return d.mkdir(d.path()) }); err == nil || d.reveal(d.path()) {
			err = d.checkFolders()
		}
	}
	if err != nil {
		return Marks{}, err
	}
	marks, err := d.readMarks()
	if err == nil && marks.Epoch == "" && create && d.NewEpoch() == nil {
		_ = d.mkdir(d.path(packsFolder)) // a missing directory costs each lookup a second listing
		return d.readMarks()
	}
	return marks, err
}

func (d *Dir) readMarks() (Marks, error) {
	names, err := d.list(d.path(marksFolder))
	marks := Marks{Aside: map[entry.Ref]bool{}}
	for _, name := range names {
		if isEpoch(name) {
			marks.Epoch = max(marks.Epoch, name)
		} else if ref, ok := parseAside(name); ok {
			marks.Aside[ref] = true
		}
	}
	return marks, err
}

func isEpoch(name string) bool {
	text, found := strings.CutPrefix(name, epochPrefix)
	_, err := entry.ParseID(text)
	return found && err == nil
}

func parseAside(name string) (entry.Ref, bool) {
	text, found := strings.CutPrefix(name, asidePrefix)
	ref, err := entry.ParseRef(text)
	return ref, found && err == nil
}

// SetAside implements Store.
func (d *Dir) SetAside(ref entry.Ref) error {
	return d.touch(d.path(marksFolder, asidePrefix+ref.String()))
}

// NewEpoch makes every node drop its copies of this store's entries, from its next job on.
func (d *Dir) NewEpoch() error {
	names, err := d.list(d.path(marksFolder))
	if err == nil {
		err = d.touch(d.path(marksFolder, epochPrefix+entry.NewID().String()))
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if isEpoch(name) {
			err = errors.Join(err, remove(d.path(marksFolder, name)))
		}
	}
	return err
}

// JournalFolder holds a file for each agent that has used the store.
func (d *Dir) JournalFolder() string { return d.path(journalFolder) }

// CreateJournal makes a new file in JournalFolder.
func (d *Dir) CreateJournal(name string) (*os.File, error) {
	return d.create(d.path(journalFolder, name))
}

// MarkUnstorable records that no compile of a key can be stored, so that nobody waits for one.
func (d *Dir) MarkUnstorable(key entry.Digest) error {
	return d.touch(d.shard(key) + "/" + key.String() + unstorableSuffix)
}
