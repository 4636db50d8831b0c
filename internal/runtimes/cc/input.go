package cc

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/node/host"
)

// A kind says what matters about an input.
type kind byte

const (
	content    kind = 'c' // a file's bytes
	presence   kind = 'p' // whether a search would stop here
	binaryFile kind = 'b' // as content, but the size and time stand in for the bytes of a large file
	program    kind = 'x' // what a name means on PATH, as binaryFile
	sourceName kind = 'n' // the path of a source, where the output quotes it
	baseName   kind = 'B' // the path of the base directory, where the compile depends on it after all
	wrapping   kind = 'w' // what a wrapper makes of its flags, which may depend on anything
	nativeCPU  kind = 'm' // what the compiler itself makes of -march=native

	searchPath   kind = 'd' // which directories of a search path exist, and which of them are the same one
	preprocessed kind = 'e' // the preprocessor's output for a source, where the files that it tests for are not known
)

const (
	absent      = "absent"
	isFile      = "file"
	isDirectory = "directory"
	unreadable  = "unreadable"
	largeFile   = 8 << 20
)

// A location is a path. One that was found through a source's directory is kept relative to that directory, because
// runtimes write equal sources to a new temporary directory each time.
type location struct {
	source int // counted from 1; 0 for an ordinary path
	path   string
}

func (c *command) locate(p location) string {
	if p.source == 0 || p.source > len(c.sources) {
		return c.base.restore(p.path)
	}
	directory, _ := filepath.Split(c.sources[p.source-1].path)
	return directory + p.path
}

// An input is something that a compile turned out to depend on, as it was then.
type input struct {
	kind kind
	location
	state string
	stamp string // while a file still has this stamp, it need not be read; may be empty
}

// observe returns an input as it is now, and when its file last changed.
func (c *command) observe(known input) (input, time.Time) {
	now := input{kind: known.kind, location: known.location, state: absent}
	path := c.locate(known.location)
	switch known.kind {
	case sourceName:
		if known.source > 0 && known.source <= len(c.sources) {
			now.state = c.base.hide(c.sources[known.source-1].path)
		}
		return now, time.Time{}
	case baseName:
		now.state = c.base.path
		return now, time.Time{}
	case searchPath:
		now.state = describeDirectories(strings.Split(path, "\n"))
		return now, time.Time{}
	case preprocessed:
		now.state = c.preprocess(known.source)
		return now, time.Time{}
	case wrapping:
		now.state = c.expandFlags()
		return now, time.Time{}
	case nativeCPU:
		// The compiler need not be asked again on the machine that made the entry. On another, an equal flavour is
		// not enough: the compiler may run under an emulator, or tell apart CPUs that have the same instructions.
		if now.stamp, now.state = host.PIDSpace()+host.Flavour(), known.state; now.stamp != known.stamp {
			now.state = c.expandFlags()
		}
		return now, time.Time{}
	case program:
		path = lookPath(path)
	}
	var changed time.Time
	now.state, now.stamp, changed = c.observeFile(path, known)
	return now, changed
}

// observeFile opens the file, as the compiler would. A network filesystem answers stat from a cache that may be a
// minute old, and asks its server only on open. Some keep the old status even then, so there the file is also read.
// A hit checks hundreds of files, so this uses bare descriptors and one buffer.
func (c *command) observeFile(path string, known input) (state, stamp string, changed time.Time) {
	file, err := retry(func() (int, error) {
		return syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	})
	if err != nil {
		if errors.Is(err, fs.ErrPermission) {
			if _, err := os.Stat(path); err == nil {
				return unreadable, "", time.Time{}
			}
		}
		return absent, "", time.Time{}
	}
	defer syscall.Close(file) //nolint:errcheck // it was only read
	var status syscall.Stat_t
	if _, err := retry(func() (int, error) { return 0, syscall.Fstat(file, &status) }); err != nil {
		return unreadable, "", time.Time{}
	}
	changed, stamp = time.Unix(status.Ctim.Unix()), stampOf(&status)
	switch format := status.Mode & syscall.S_IFMT; {
	case format == syscall.S_IFDIR:
		return isDirectory, "", time.Time{}
	case known.kind == presence:
		return isFile, "", changed
	case format != syscall.S_IFREG:
		return unreadable, "", changed
	case known.kind != content && status.Size > largeFile:
		return fmt.Sprint(status.Size, " bytes at ", status.Mtim.Nano()), "", changed
	case stamp != "" && stamp == known.stamp && c.isOnLocalDisk(path, status.Dev):
		return known.state, stamp, changed
	}
	state, changed = c.hashFile(file)
	return state, stamp, changed
}

// retry repeats a system call that a signal has interrupted, as one on a FUSE filesystem may be.
func retry(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, syscall.EINTR) {
			return result, err
		}
	}
}

func (c *command) isOnLocalDisk(path string, device uint64) bool {
	if c.isLocal == nil {
		c.isLocal = map[uint64]bool{}
	}
	if _, known := c.isLocal[device]; !known {
		filesystem, err := host.FilesystemOf(path)
		c.isLocal[device] = err == nil && !filesystem.Shared
	}
	return c.isLocal[device]
}

// describeDirectories gives, for each path, the first that names the same directory, or -1 if it names none.
// Compilers drop repeated and missing directories from a search path, and `.` may be a repeat in one run alone.
func describeDirectories(paths []string) string {
	infos, firsts := make([]fs.FileInfo, len(paths)), make([]int, len(paths))
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			infos[i] = info
		}
		firsts[i] = slices.IndexFunc(infos, func(other fs.FileInfo) bool { return os.SameFile(other, infos[i]) })
	}
	return fmt.Sprint(firsts)
}

// stampOf summarises a file's status, which changes whenever its contents do. It is empty where that may not hold:
// in images that round or fix their times, and just after a write, when another could land in the same clock tick.
func stampOf(status *syscall.Stat_t) string {
	if status.Ctim.Nsec == 0 || time.Since(time.Unix(status.Ctim.Unix())) < 2*time.Second {
		return ""
	}
	return fmt.Sprint(status.Ino, status.Size, status.Mtim.Nano(), status.Ctim.Nano())
}

// hashFile also returns when the file last changed, as seen after reading it.
func (c *command) hashFile(file int) (string, time.Time) {
	if c.buffer == nil {
		c.buffer = make([]byte, 64<<10)
	}
	var status syscall.Stat_t
	for sum := xxhash.New(); ; {
		count, err := retry(func() (int, error) { return syscall.Read(file, c.buffer) })
		switch {
		case err == nil && count > 0:
			_, _ = sum.Write(c.buffer[:count])
		case err == nil && syscall.Fstat(file, &status) == nil:
			return hex.EncodeToString(sum.Sum(nil)), time.Unix(status.Ctim.Unix())
		default:
			return unreadable, time.Time{}
		}
	}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// differences is empty if all inputs are as they were. Otherwise it has a sentence about the first that is not, which
// `jitonce explain` shows, and a digest of them all.
func (c *command) differences(inputs []input) string {
	var first string
	var all []byte
	for _, was := range inputs {
		if now, _ := c.observe(was); now.state != was.state {
			first, all = cmp.Or(first, describeChange(was, now)), fmt.Appendf(all, "%q is %q\n", was.path, now.state)
		}
	}
	if first == "" {
		return ""
	}
	return first + " " + digest(all)
}

func describeChange(was, now input) string {
	switch was.kind {
	case sourceName:
		return "its source has another path, which the output records"
	case baseName:
		return "it is built in another directory, whose path the code or the output holds"
	case wrapping:
		return "the compiler's wrapper adds other flags"
	case nativeCPU:
		return "-march=native means another CPU"
	case searchPath:
		return "a directory on the include path is new or has gone"
	case preprocessed:
		return "the preprocessor's output changed"
	}
	name := "`" + strings.ToValidUTF8(strings.ReplaceAll(was.path, baseMark, "."), "?") + "`"
	switch {
	case was.kind == program:
		return "the program " + name + " changed"
	case was.state == absent:
		return name + " is new, in a place that the compiler searches"
	case now.state == absent:
		return name + " has gone"
	}
	return name + " changed"
}

// A recorder collects the inputs of a compile that has just ended.
type recorder struct {
	*command
	started time.Time
	inputs  []input
	states  map[input]string
	problem error // why the compile cannot be stored
}

func newRecorder(c *command, started time.Time) *recorder {
	return &recorder{command: c, started: started, states: map[input]string{}}
}

// add records an input and returns its state.
func (rec *recorder) add(k kind, p location) string {
	if p.source == 0 {
		p.path = rec.base.hide(p.path)
	}
	wanted := input{kind: k, location: p}
	if state, seen := rec.states[wanted]; seen {
		return state
	}
	now, changed := rec.observe(wanted)
	if changed.Nanosecond() == 0 {
		changed = changed.Add(time.Second) // the filesystem rounds down
	}
	if now.state == unreadable && k != presence {
		rec.refuse("%s is not a plain file that can be read", rec.locate(p))
	} else if changed.After(rec.started) {
		rec.refuse("%s changed during the compile", rec.locate(p))
	}
	rec.inputs, rec.states[wanted] = append(rec.inputs, now), now.state
	return now.state
}

// A hiddenInput is a reason not to store a compile that will hold next time too, so no later compile waits for it.
type hiddenInput struct{ error }

func (rec *recorder) refuseForGood(format string, arguments ...any) {
	rec.problem = hiddenInput{fmt.Errorf(format, arguments...)}
}

func (rec *recorder) refuse(format string, arguments ...any) {
	if rec.problem == nil {
		rec.problem = fmt.Errorf(format, arguments...)
	}
}
