// Package agentlog keeps the small log that the agents of one user share on a node. An agent has no stderr,
// so this is the only trace of its own trouble, and of warnings that went to a job's output. `jitonce doctor` shows it.
package agentlog

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
)

const (
	// maxSize bounds the file. When it is reached, the older half goes.
	maxSize    = 64 << 10
	maxMessage = 4 << 10
)

// Path names the log in a scratch directory.
func Path(scratch string) string { return filepath.Join(scratch, "agent.log") }

// Start sends the standard logger's output to the log, and the runtime's report of a crash too.
func Start(scratch string) {
	log.SetFlags(0)
	log.SetOutput(&writer{scratch: scratch})
	if file, err := open(scratch); err == nil {
		defer file.Close()
		trim(file, 0) // a crash is written whatever its length
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	}
}

func open(scratch string) (*os.File, error) {
	return os.OpenFile(Path(scratch), os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
}

// A writer opens the file for each message, since a cleaner may have removed it. Package log serialises its calls.
type writer struct {
	scratch string
	last    string
}

func (w *writer) Write(message []byte) (int, error) {
	text := strings.TrimSpace(string(message[:min(len(message), maxMessage)]))
	// Trouble that recurs at every upkeep must not push everything else out.
	if text == w.last || !host.ReclaimScratch(w.scratch) {
		return len(message), nil
	}
	file, err := open(w.scratch)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	w.last = text
	line := fmt.Sprintf("%s agent %d: %s\n", time.Now().Format(time.RFC3339), os.Getpid(), text)
	trim(file, len(line))
	_, err = file.WriteString(line)
	return len(message), err
}

// trim makes room for a line. It rewrites the file in place, because other agents have it open for their crashes.
func trim(file *os.File, room int) {
	if info, err := file.Stat(); err != nil || info.Size()+int64(room) <= maxSize {
		return
	}
	if kept := tail(file, maxSize/2); file.Truncate(0) == nil {
		_, _ = file.Write(kept)
	}
}

// tail returns the whole lines among a file's last bytes.
func tail(file *os.File, size int64) []byte {
	end, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(end-size, 0), size))
	if end > size {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text
}

// Latest returns the last messages, oldest first. Of a stack trace it keeps only the line that says what happened.
func Latest(scratch string, count int) []string {
	messages := []string{}
	file, err := os.OpenFile(Path(scratch), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return messages
	}
	defer file.Close()
	for line := range strings.Lines(string(tail(file, maxSize))) {
		first, _, _ := strings.Cut(line, " ")
		if _, err := time.Parse(time.RFC3339, first); err == nil || first == "panic:" || first == "fatal" || strings.HasPrefix(first, "SIG") {
			messages = append(messages, strings.TrimSpace(line))
		}
	}
	return messages[max(len(messages)-count, 0):]
}
