package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

const (
	day = 24 * time.Hour

	maxLastingSize = 4 << 30
	maxLastingAge  = 30 * day
	minFileSize    = 4096 // what even an empty file counts for

	// A job that waits in a queue names its hooks without running, so they are kept for long.
	maxAssetAge = 60 * day
	keptAssets  = 2 // of each kind, however old
)

// Seldom runs a sweep of a scratch directory, unless any process has finished that sweep within an interval or is at
// it now. The file NAME.swept says both. With no interval, it runs the sweep in any case.
func Seldom(scratch, name string, interval time.Duration, sweep func()) {
	if !isMine(scratch) { // a cleaner has removed it, and somebody else may have taken the name
		return
	}
	if interval == 0 {
		sweep()
		return
	}
	stamp, err := os.OpenFile(filepath.Join(scratch, name+".swept"), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		sweep() // a full disk needs it most
		return
	}
	defer stamp.Close()
	if errors.Is(unix.Flock(int(stamp.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return
	}
	if info, err := stamp.Stat(); err != nil || info.Size() == 0 || time.Since(info.ModTime()).Abs() >= interval {
		sweep()
		_, _ = stamp.WriteString("\n")
	}
}

func isMine(dir string) bool {
	var stat unix.Stat_t
	return filepath.IsAbs(dir) && unix.Lstat(dir, &stat) == nil &&
		stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Geteuid()
}

// A tree is files and directories that are kept or removed together.
type tree struct {
	paths   []string
	size    int64
	lastUse time.Time
}

// add takes the last use from the files' access times. A directory's would only tell of the last sweep.
func (t *tree) add(path string) {
	t.paths = append(t.paths, path)
	_ = filepath.WalkDir(path, func(_ string, item fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := item.Info(); err == nil {
			used := []time.Time{t.lastUse, info.ModTime()}
			if !item.IsDir() {
				used = append(used, time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix()))
			}
			t.size, t.lastUse = t.size+max(info.Size(), minFileSize), slices.MaxFunc(used, time.Time.Compare)
		}
		return nil
	})
}

func (t *tree) wasUsedSince() bool {
	var again tree
	for _, path := range t.paths {
		again.add(path)
	}
	return again.lastUse.After(t.lastUse)
}

// unfinishedPrefix starts the name of a directory that is being filled or emptied.
const unfinishedPrefix = "unfinished-"

// discard first moves a tree aside, so that a killed sweep leaves no half of it where a program would look.
func (t *tree) discard(into string) {
	aside, err := os.MkdirTemp(into, unfinishedPrefix)
	for _, path := range t.paths {
		if err != nil || os.Rename(path, filepath.Join(aside, filepath.Base(path))) != nil {
			_ = os.RemoveAll(path)
		}
	}
	_ = os.RemoveAll(aside)
}

// TrimLasting bounds the lasting directories. It removes whole items from them, least recently used first.
// An item is one name in a runtime's directory, since a runtime may not survive the loss of a part of one.
func TrimLasting(scratch string) {
	limit := int64(maxLastingSize)
	if filesystem, err := host.FilesystemOf(scratch); err == nil && filesystem.Total > 0 {
		limit = min(limit, filesystem.Total/10)
	}
	trimLasting(scratch, limit)
}

func trimLasting(scratch string, limit int64) {
	var items []*tree
	var total int64
	directories, _ := fs.Glob(os.DirFS(scratch), "lasting/*/*")
	for _, directory := range directories {
		bySlot := map[string]*tree{}
		names, _ := os.ReadDir(filepath.Join(scratch, directory))
		for _, name := range names {
			slot := strings.TrimSuffix(strings.TrimSuffix(name.Name(), runRecord), processRecord)
			if bySlot[slot] == nil {
				bySlot[slot] = &tree{}
				items = append(items, bySlot[slot])
			}
			bySlot[slot].add(filepath.Join(scratch, directory, name.Name()))
		}
	}
	for _, item := range items {
		total += item.size
	}
	// What a living run may have used stays. Most mounts bring an access time up to date only once a day.
	inUseAfter := earliestRun(scratch).Add(-day)
	slices.SortFunc(items, func(a, b *tree) int { return a.lastUse.Compare(b.lastUse) })
	for _, item := range items {
		if item.lastUse.After(inUseAfter) || (total <= limit && time.Since(item.lastUse) < maxLastingAge) {
			return
		}
		dir, err := os.Open(filepath.Dir(item.paths[0]))
		if err != nil {
			continue
		}
		// An agent may have a Hold on it, or a run may have claimed it while the others were measured.
		if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && !item.wasUsedSince() {
			item.discard(scratch)
			total -= item.size
		}
		dir.Close()
	}
}

// earliestRun returns when the first of the runs that have not been swept began, or now if there is none.
func earliestRun(scratch string) time.Time {
	earliest := time.Now()
	runs, _ := os.ReadDir(filepath.Dir(NewRun(scratch)))
	for _, run := range runs {
		if started, ours := Started(run.Name()); ours && started.Before(earliest) {
			earliest = started
		}
	}
	return earliest
}

// assetName fits the folders of hooks and libraries: jitonce-KIND-DIGEST, with one more word in scratch.
var assetName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^jitonce-([a-z][a-z0-9-]*?)-[0-9a-f]{16}(-[0-9a-zA-Z]+)?$`)
})

// SweepAssets removes the hooks and libraries that no process has used for long, such as those of earlier releases,
// and what killed installations have left. It looks in scratch, and wherever the runs in scratch have theirs.
// Other nodes sweep the same home, so it first marks the folders that this node's processes name as used.
func SweepAssets(scratch string) {
	parents := map[string]bool{scratch: true}
	for asset := range assetsInUse(scratch) {
		// lib/jitonce belongs to a package.
		if parent := filepath.Dir(asset); isMine(parent) && !strings.HasSuffix(parent, "/lib/jitonce") {
			parents[parent] = true
			if info, err := os.Stat(asset); err == nil && time.Since(info.ModTime()) > day {
				_ = os.Chtimes(asset, time.Now(), time.Now())
			}
		}
	}
	for parent := range parents {
		sweepAssetsIn(parent)
	}
}

func assetsInUse(scratch string) map[string]bool {
	assets := map[string]bool{}
	for _, pid := range proc.All() {
		getenv := proc.EnvironmentOf(pid)
		if ScratchOf(getenv(Variable)) != scratch {
			continue
		}
		for path := range strings.SplitSeq(getenv("PYTHONPATH")+":"+getenv("LD_PRELOAD"), ":") {
			for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
				if assetName().MatchString(filepath.Base(path)) {
					assets[path] = true
				}
			}
		}
	}
	return assets
}

func sweepAssetsIn(parent string) {
	byKind := map[string][]fs.FileInfo{}
	items, _ := os.ReadDir(parent)
	for _, item := range items {
		info, err := item.Info()
		if err != nil {
			continue
		}
		if words := assetName().FindStringSubmatch(item.Name()); words != nil && item.IsDir() {
			byKind[words[1]] = append(byKind[words[1]], info)
		} else if age, ours := leftoverAge(item.Name()); ours && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Join(parent, item.Name()))
		}
	}
	for _, assets := range byKind {
		slices.SortFunc(assets, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
		for _, info := range assets[min(keptAssets, len(assets)):] {
			if !isStale(info) {
				continue
			}
			var asset tree // earlier releases mark nothing, but their programs read the files
			if asset.add(filepath.Join(parent, info.Name())); time.Since(asset.lastUse) > maxAssetAge {
				asset.discard(parent)
			}
		}
	}
}

// isStale reports whether no sweep has seen an asset in use for so long that it may go.
func isStale(asset fs.FileInfo) bool { return time.Since(asset.ModTime()) > maxAssetAge }

// leftoverAge says how long a temporary name beside the assets may stay.
func leftoverAge(name string) (age time.Duration, ours bool) {
	for prefix, age := range map[string]time.Duration{unfinishedPrefix: time.Hour, "spool-": time.Hour, "bisect-": 30 * day} {
		if number, found := strings.CutPrefix(strings.TrimSuffix(name, "-damaged"), prefix); found {
			return age, number != "" && strings.Trim(number, "0123456789") == ""
		}
	}
	return 0, false
}
