package proc

import (
	"os"
	"strings"
)

// ViewOf is equal for two processes only if they see the same files, pids and host name, with the same groups.
func ViewOf(pid int) (view string, err error) {
	for _, kind := range []string{"mnt", "pid", "user", "uts"} {
		namespace, err := os.Readlink(path(pid, "ns/"+kind))
		if err != nil && !os.IsNotExist(err) { // a kernel may lack a kind
			return "", err
		}
		view += namespace
	}
	status, err := readFile(path(pid, "status"))
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "Gid:") || strings.HasPrefix(line, "Groups:") {
			view += line
		}
	}
	return view, err
}
