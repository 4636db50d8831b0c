package proc

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const writeTimeout = 2 * time.Second

// Tell writes to the process's stderr. It closes that again at once, so that a pipe still ends with the program.
func (id ID) Tell(text string) error {
	file, err := id.borrowStderr()
	if err != nil {
		file, err = os.OpenFile(path(id.PID, "fd/2"), os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	}
	if err != nil {
		return err
	}
	if _, err := id.Stat(); err != nil {
		return errors.Join(err, file.Close())
	}
	// A borrowed pipe is in blocking mode, which is the program's to change, and it may be full.
	done := make(chan error, 1)
	go func() {
		_, err := file.WriteString(text)
		done <- errors.Join(err, file.Close())
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(writeTimeout):
		return os.ErrDeadlineExceeded
	}
}

// borrowStderr shares the program's open file, on Linux 5.6 and later. That reaches sockets and files
// that another user opened, and moves the program's offset, so that its next line follows ours.
func (id ID) borrowStderr() (*os.File, error) {
	pidfd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(pidfd) }()
	fd, err := unix.PidfdGetfd(pidfd, unix.Stderr, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "stderr")
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if offset, _ := file.Seek(0, io.SeekCurrent); offset < info.Size() {
			return nil, errors.Join(errors.New("a write would overwrite the file"), file.Close())
		}
	}
	return file, nil
}
