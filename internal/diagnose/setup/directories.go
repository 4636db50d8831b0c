package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/agent/agentlog"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store"
)

const (
	nearlyFull  = 64 << 20
	moveScratch = "set JITONCE_LOCAL to a private directory on a local disk that allows execution"
)

// Directory describes a store or the scratch directory. One that does not exist yet takes after its nearest parent.
type Directory struct {
	Path       string `json:"path"`
	Exists     bool   `json:"exists"`
	Mode       string `json:"mode"`
	Writable   bool   `json:"writable"`
	Filesystem string `json:"filesystem"`
	Shared     bool   `json:"shared"`
	FreeBytes  int64  `json:"free_bytes"`

	full, inMemory bool
}

func describe(path string) Directory {
	dir := Directory{Path: path}
	if path == "" {
		return dir
	}
	info, err := os.Stat(path)
	if dir.Exists = err == nil; dir.Exists {
		dir.Mode = fmt.Sprintf("%04o", info.Mode().Perm())
	}
	for err != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		info, err = os.Stat(path)
	}
	filesystem, _ := host.FilesystemOf(path)
	dir.Writable = err == nil && info.IsDir() && unix.Access(path, unix.W_OK|unix.X_OK) == nil
	dir.Filesystem = cmp.Or(filesystem.Name, mountType(path), "unknown")
	dir.Shared, dir.FreeBytes, dir.inMemory = filesystem.Shared, filesystem.Free, filesystem.InMemory
	dir.full = filesystem.LacksRoom(nearlyFull)
	return dir
}

// mountType is the kernel's name for the filesystem that holds path.
func mountType(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		mount, source, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(mount); len(fields) > 2 && fields[2] == fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)) {
			name, _, _ := strings.Cut(source, " ")
			return name
		}
	}
	return ""
}

func (r *Report) checkStores(settings config.Settings) {
	if s := cache.OpenStore(settings); s.IsRemote() {
		r.checkRemoteStore(s, settings)
	} else {
		r.checkDirectoryStore(s, settings)
	}
	for _, location := range settings.ReadStores {
		r.checkReadStore(cache.OpenReadStore(location, settings), settings)
	}
}

func (r *Report) checkDirectoryStore(s *store.Store, settings config.Settings) {
	const move = "set JITONCE_STORE to a directory that you can write and that every node sees"
	r.Store = describe(settings.Store)
	switch err := checkStore(s); {
	case settings.Store == "":
		r.add(Problem, move, "there is no store, since there is no home directory; nodes share nothing")
	case errors.Is(err, store.ErrUntrusted):
		r.add(Problem, "do as that says, or "+move, "the store is not used: %v", err)
	case err != nil:
		r.add(Problem, move, "the store cannot be used: %v", err)
	case !r.Store.Writable && settings.Mode != config.ReadOnly:
		r.add(Problem, move+", or set JITONCE_MODE=readonly", "the store %s is not writable, so each node compiles for itself", settings.Store)
	case !r.Store.Exists && settings.Mode == config.ReadOnly:
		r.add(Note, "fill it by a job in mode normal, or correct JITONCE_STORE",
			"the store %s does not exist, and mode readonly does not make it", settings.Store)
	case r.Store.full:
		r.add(Problem, "free some space, or "+move, "the store's filesystem is full")
	case !r.Store.Shared && r.Labels.Launcher != "":
		r.add(Note, move, "the store is on a local filesystem (%s), so other nodes do not see it", r.Store.Filesystem)
	}
}

func (r *Report) checkReadStore(s *store.Store, settings config.Settings) {
	var dir Directory
	var err error
	if s.IsRemote() {
		dir, err = describeRemote(s)
	} else {
		dir, err = describe(s.Location()), checkStore(s)
	}
	r.ReadStores = append(r.ReadStores, dir)
	if err == nil && settings.Store != "" && !settings.TrustStore {
		err = unlessMissing(cache.OpenStore(settings).CheckOwnerOf(s, false))
	}
	if err != nil {
		r.add(Problem, "have its owner correct that, or take it out of JITONCE_READ_STORES", "the read store %s is not used: %v", dir.Path, err)
	} else if !dir.Exists {
		r.add(Note, "correct JITONCE_READ_STORES", "the read store %s does not exist", dir.Path)
	}
}

// checkStore returns the reason why the cache would not load from a store. One that is not there yet is fine.
func checkStore(dir *store.Store) error {
	_, err := dir.Marks(false)
	return unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *Report) checkScratch(settings config.Settings) {
	scratch := host.FindScratch(settings.Local)
	r.Scratch = describe(scratch.Path)
	if scratch.Path != "" {
		r.Log = Log{agentlog.Path(scratch.Path), agentlog.Latest(scratch.Path, shownMessages)}
	}
	switch {
	case scratch.Warning != "":
		r.add(Problem, moveScratch, "%s", scratch.Warning)
	case r.Scratch.Shared:
		r.add(Problem, moveScratch, "the scratch directory is on %s, where nodes can damage each other's private caches", r.Scratch.Filesystem)
	case r.Scratch.inMemory:
		r.add(Note, moveScratch, "the scratch directory is in memory, which counts against the job's limit")
	}
}
