package launch

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/jitonce/jitonce/internal/node/host"
)

// Exec becomes the command, finding it as execvp does. It returns only if it cannot.
func Exec(command, environment []string) error {
	runtime.LockOSThread() // The signal mask belongs to a thread.
	restoreSignals()
	host.RestoreUmask()
	name := command[0]
	if name == "" {
		return syscall.ENOENT
	}
	if strings.Contains(name, "/") {
		return execFile(name, command, environment)
	}
	search, isSet := os.LookupEnv("PATH")
	if !isSet {
		search = "/bin:/usr/bin"
	}
	var failure error = syscall.ENOENT
	for dir := range strings.SplitSeq(search, ":") {
		if dir == "" {
			dir = "."
		}
		path := dir + "/" + name
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if failure = execFile(path, command, environment); !errors.Is(failure, syscall.EACCES) {
			break
		}
	}
	return failure
}

func execFile(path string, command, environment []string) error {
	err := syscall.Exec(path, command, environment)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!
		return syscall.Exec("/bin/sh", append([]string{"/bin/sh", path}, command[1:]...), environment)
	}
	return err
}
