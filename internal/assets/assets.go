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
	"github.com/jitonce/jitonce/internal/host"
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

// Ensure returns the asset's directory: beside the installation or in the user's cache,
// which other nodes see too, or else in scratch. It mends one that is not whole.
func (a Asset) Ensure(scratch string) (string, error) {
	if shipped := filepath.Join(BesideInstallation(), a.Name); a.canName(shipped) && a.Whole(shipped) {
		return shipped, nil
	}
	failure := errors.New("there is no cache or scratch directory with a usable path")
	for _, home := range []string{config.CacheHome(), scratch} {
		if dir := filepath.Join(home, a.Name); a.canName(dir) {
			if failure = a.ensureAt(dir); failure == nil {
				return dir, nil
			}
		}
	}
	return "", failure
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
	if err := a.Fill(fresh); err != nil {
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
