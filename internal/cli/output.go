package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// standardStream names stdin or stdout in place of a file.
const standardStream = "-"

// writeOutput makes a file whole or not at all. It replaces only an empty one, or one whose start isOurs recognises.
func writeOutput(path string, isOurs func(io.Reader) bool, write func(io.Writer) error) error {
	if path == standardStream {
		return write(os.Stdout)
	}
	err := writeFile(path, isOurs, write)
	var medium *fs.PathError
	if errors.As(err, &medium) && strings.HasPrefix(medium.Path, path) { // without the temporary file's name
		return fmt.Errorf("cannot write %s: %w; choose another place", path, medium.Err)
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
		return fill(file, write)
	}
	if err == nil {
		if info.Size() > 0 && !startsAsOurs(path, isOurs) {
			return fmt.Errorf("%s exists, and this command did not write it; choose another name, or remove it first", path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	temporary := fmt.Sprintf("%s.%08x.tmp", path, rand.Uint32())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	defer removeOnSignal(temporary)()
	if err := fill(file, write); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func fill(file *os.File, write func(io.Writer) error) error {
	err := write(file)
	if closeErr := file.Close(); err == nil {
		return closeErr
	}
	return err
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
