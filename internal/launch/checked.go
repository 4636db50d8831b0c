package launch

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
)

// checkLasts is how long one rank's check of an asset serves the others.
const checkLasts = time.Minute

// A check is the record of one call of asset.ensure on this node.
type check struct {
	wanted string // the asset, and the places that it was looked for in
	dir    string
	job    string
	pid    int
	at     int64 // in Unix seconds
}

const checkFormat = "%q %q %q %d %d\n"

// ensureOnce is ensure for the ranks of a node together. Checking an asset takes a request to the home's file server
// for each of its files, so the first rank does that, and leaves the result in SCRATCH/KIND.checked.
func (a asset) ensureOnce(kind, scratch string) (string, error) {
	if scratch == "" {
		return a.ensure(scratch)
	}
	file, err := os.OpenFile(filepath.Join(scratch, kind+".checked"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return a.ensure(scratch)
	}
	defer file.Close()
	ours := check{wanted: config.CacheHome() + ":" + a.shipped(), job: host.CurrentLabels("").Job, pid: os.Getpid()}
	if dir, checked := ours.findIn(file); checked {
		return dir, nil
	}
	// Ranks that start together wait for the first. One that is stopped, or is compiling a library, delays them little.
	host.Lock(file, 2*time.Second)
	if dir, checked := ours.findIn(file); checked {
		return dir, nil
	}
	if ours.dir, err = a.ensure(scratch); err == nil {
		// The file is not truncated, since what is left of a longer record is never read.
		_, _ = file.WriteAt(fmt.Appendf(nil, checkFormat, ours.wanted, ours.dir, ours.job, ours.pid, time.Now().Unix()), 0)
	}
	return ours.dir, err
}

// findIn accepts the recent check of a peer: a run of the same job, or one that still lives. A user who runs a
// command again, perhaps because the hooks were damaged, gets a new check.
func (c check) findIn(file *os.File) (dir string, checked bool) {
	var was check
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, 64<<10))
	_, err := fmt.Sscanf(string(text), checkFormat, &was.wanted, &was.dir, &was.job, &was.pid, &was.at)
	if err != nil || was.wanted != c.wanted || time.Since(time.Unix(was.at, 0)).Abs() > checkLasts {
		return "", false
	}
	if (c.job == "" || was.job != c.job) && (was.pid == c.pid || unix.Kill(was.pid, 0) != nil) {
		return "", false
	}
	info, err := os.Stat(was.dir)
	return was.dir, err == nil && info.Mode()&0o002 == 0
}

// secretOf returns a word that only this user can learn, and that stays the same for a scratch directory.
//
// An environment may be copied to a node where another user has taken the name of that directory. An asset in scratch
// has the word in its name, so that such a user cannot put code where PYTHONPATH and LD_PRELOAD lead.
func secretOf(scratch string) (string, error) {
	link := filepath.Join(scratch, "secret")
	_ = os.Symlink(rand.Text(), link) // A link appears whole, and the first of several ranks wins.
	return os.Readlink(link)
}
