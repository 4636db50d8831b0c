package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// standardStream names stdin or stdout in place of a file.
const standardStream = "-"

// writeOutput writes a file whole or not at all. So that a slip cannot destroy the user's data, it replaces only a file
// that is empty, or that isOurs recognises as an earlier output of this command.
func writeOutput(path string, isOurs func(io.Reader) bool, write func(io.Writer) error) error {
	if path == standardStream {
		return write(os.Stdout)
	}
	err := writeFile(path, isOurs, write)
	// An error about the temporary file, which is called .NAME and some digits, should name the user's file instead.
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) && (pathErr.Path == path || strings.HasPrefix(filepath.Base(pathErr.Path), "."+filepath.Base(path))) {
		return fmt.Errorf("cannot write %s: %w; choose another place", path, pathErr.Err)
	}
	return err
}

func writeFile(path string, isOurs func(io.Reader) bool, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() { // a pipe or a device
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		return write(file)
	}
	if err == nil {
		if info.Size() > 0 && !startsAsOurs(path, isOurs) {
			return fmt.Errorf("%s exists, and this command did not write it; choose another name, or remove it first", path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	defer removeOnSignal(file.Name())()
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func startsAsOurs(path string, isOurs func(io.Reader) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return isOurs(file)
}

// removeOnSignal keeps an interrupted command from leaving gigabytes behind.
func removeOnSignal(path string) (cancel func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if received, came := <-signals; came {
			_ = os.Remove(path)
			os.Exit(128 + int(received.(syscall.Signal)))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
