// Package assets puts the files that programs load, such as the Python hooks, at stable paths.
package assets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
)

// An Asset is a directory whose name says what is in it, so that it never changes under a running job.
type Asset struct {
	Name string
	// Forbidden has the characters that its path must not hold: the separators of the variable that names it.
	Forbidden string
	Whole     func(dir string) bool
	Fill      func(dir string) error
}

// BesideInstallation is where a package can ship assets.
func BesideInstallation() string {
	binary, _ := os.Executable()
	return filepath.Join(binary, "../../lib/jitonce")
}

// Ensure returns the asset's directory: in the user's cache or beside the installation,
// which other nodes see too, or else in scratch. It mends one that is not whole.
//
// The cache comes first because an upgrade removes the installation's files, which running and queued jobs still name.
func (a Asset) Ensure(scratch string) (string, error) {
	failure := errors.New("there is no cache or scratch directory with a usable path")
	if dir := filepath.Join(config.CacheHome(), a.Name); a.canName(dir) {
		if failure = a.ensureAt(dir); failure == nil {
			return dir, nil
		}
	}
	if shipped := a.shipped(); a.canName(shipped) && a.Whole(shipped) {
		return shipped, nil
	}
	if dir := filepath.Join(scratch, a.Name); a.canName(dir) {
		if failure = a.ensureAt(dir); failure == nil {
			return dir, nil
		}
	}
	return "", failure
}

func (a Asset) shipped() string { return filepath.Join(BesideInstallation(), a.Name) }

func (a Asset) copyOrFill(dir string) error {
	if !a.Whole(a.shipped()) {
		return a.Fill(dir)
	}
	err := os.CopyFS(dir, os.DirFS(a.shipped()))
	if err == nil && !a.Whole(dir) {
		return fmt.Errorf("a copy in %s cannot be used", filepath.Dir(dir))
	}
	return err
}

func (a Asset) canName(dir string) bool {
	return filepath.IsAbs(dir) && !strings.ContainsAny(dir, a.Forbidden)
}

func (a Asset) ensureAt(dir string) error {
	home := filepath.Dir(dir)
	if a.Whole(dir) {
		return errors.Join(checkPrivate(home), checkPrivate(dir))
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if err := checkPrivate(home); err != nil {
		return err
	}
	fresh, err := os.MkdirTemp(home, "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := a.copyOrFill(fresh); err != nil {
		return err
	}
	if os.Rename(fresh, dir) == nil || a.wholeAfresh(dir) {
		return nil
	}
	damaged := fresh + "-damaged"
	defer os.RemoveAll(damaged)
	_ = os.Rename(dir, damaged)
	if err := os.Rename(fresh, dir); err != nil && !a.wholeAfresh(dir) {
		return err
	}
	return nil
}

// wholeAfresh first lists the parent, which makes a network filesystem forget that it did not find dir.
func (a Asset) wholeAfresh(dir string) bool {
	_, _ = os.ReadDir(filepath.Dir(dir))
	return a.Whole(dir)
}

func checkPrivate(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if (stat.Uid != uint32(os.Geteuid()) && stat.Uid != 0) || host.OthersMayWrite(stat.Mode, stat.Uid, stat.Gid) {
		return fmt.Errorf("a stranger could write to %s", dir)
	}
	return nil
}
