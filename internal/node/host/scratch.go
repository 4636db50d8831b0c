package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const minFreeBytes = 32 << 20

// A Filesystem is what statfs says about a path.
type Filesystem struct {
	Name        string // empty for a local filesystem that needs no special care
	Shared      bool
	InMemory    bool
	NoExec      bool
	Free, Total int64
	NoInodes    bool
}

// LacksRoom reports whether the filesystem has hardly any inodes, or fewer free bytes than these.
func (f Filesystem) LacksRoom(bytes int64) bool { return f.NoInodes || (f.Total > 0 && f.Free < bytes) }

// FilesystemOf describes the filesystem that holds path.
func FilesystemOf(path string) (Filesystem, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Filesystem{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	found := Filesystem{
		Name:     sharedFilesystem(uint32(stat.Type)),
		InMemory: stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC,
		NoExec:   stat.Flags&unix.ST_NOEXEC != 0,
		Free:     int64(stat.Bavail) * stat.Bsize,
		Total:    int64(stat.Blocks) * stat.Bsize,
		NoInodes: stat.Files > 0 && stat.Ffree < 64,
	}
	if found.Shared = found.Name != ""; found.InMemory {
		found.Name = "tmpfs"
	}
	return found, nil
}

func sharedFilesystem(magic uint32) string {
	return map[uint32]string{
		unix.NFS_SUPER_MAGIC: "NFS", 0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS",
		unix.CEPH_SUPER_MAGIC: "CephFS", unix.CIFS_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB",
		unix.FUSE_SUPER_MAGIC: "FUSE", unix.V9FS_MAGIC: "9p", unix.AFS_SUPER_MAGIC: "AFS", unix.AFS_FS_MAGIC: "AFS",
		0xaad7aaea: "PanFS", unix.OCFS2_SUPER_MAGIC: "OCFS2", 0x01161970: "GFS2", 0x18031977: "WekaFS",
		0x20030528: "OrangeFS", 0x3e3f: "DVS",
	}[magic]
}

// Scratch is the user's private directory on this node.
type Scratch struct {
	Path    string // empty if there is none
	Warning string // why the directory that the user named was passed over, or why there is none
}

// FindScratch makes or finds the scratch directory: under named if that will do, else under the best candidate.
func FindScratch(named string) Scratch {
	return findScratch(named, append(jobScratch(), nodeScratch()...))
}

// FindLastingScratch is for paths that go in the environment, which may be copied to other nodes and later jobs.
// It prefers the directories that those have too.
func FindLastingScratch(named string) Scratch {
	return findScratch(named, append(nodeScratch(), jobScratch()...))
}

// jobScratch lists the directories that sites give to one job.
func jobScratch() (candidates []string) {
	const variables = "SLURM_TMPDIR FLUX_JOB_TMPDIR PBS_JOBFS LSCRATCH L_SCRATCH LOCAL_SCRATCH TMPDIR"
	for variable := range strings.FieldsSeq(variables) {
		candidates = append(candidates, os.Getenv(variable))
	}
	return candidates
}

func nodeScratch() []string {
	return []string{"/tmp", "/var/tmp", "/dev/shm", os.Getenv("XDG_RUNTIME_DIR")}
}

func findScratch(named string, candidates []string) (found Scratch) {
	if named != "" {
		path, err := claimNamed(named)
		if err == nil {
			return Scratch{Path: path}
		}
		found.Warning = fmt.Sprintf("passing over the scratch directory %s: %v; "+
			"set JITONCE_LOCAL to a private local one", named, err)
	}
	for _, inMemory := range []bool{false, true} { // Disks come first, since tmpfs counts against the job's memory.
		for _, base := range candidates {
			if !filepath.IsAbs(base) {
				continue
			}
			filesystem, err := FilesystemOf(base)
			if err != nil || filesystem.Shared || filesystem.InMemory != inMemory || filesystem.unfit() != nil {
				continue
			}
			if found.Path, err = claimScratch(base, false); err == nil {
				return found
			}
		}
	}
	// A Kubernetes pod with a read-only root has only an emptyDir on /tmp, which is 0777 without the sticky bit.
	// No machine with several users is set up so, since every program's temporary files would be open to them all.
	if filesystem, err := FilesystemOf("/tmp"); err == nil && !filesystem.Shared && filesystem.unfit() == nil {
		if found.Path, err = claimScratch("/tmp", true); err == nil {
			return found
		}
	}
	return Scratch{Warning: "no scratch directory on this node is local, writable and allows execution, " +
		"so each process compiles for itself; set JITONCE_LOCAL to one"}
}

func claimNamed(base string) (string, error) {
	filesystem, err := FilesystemOf(base)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(base, 0o700); err == nil {
			filesystem, err = FilesystemOf(base)
		}
	}
	if err == nil {
		err = filesystem.unfit()
	}
	if err != nil {
		return "", err
	}
	return claimScratch(base, true)
}

func (f Filesystem) unfit() error {
	switch {
	case f.NoExec:
		return errors.New("it is mounted noexec")
	case f.LacksRoom(min(minFreeBytes, f.Total/10)):
		return errors.New("it is full")
	}
	return nil
}

// claimScratch returns base/jitonce-UID, or the next such name if somebody else has taken that one.
// Whoever may write to base can replace that directory, so base must be private or sticky, unless it is trusted.
func claimScratch(base string, trusted bool) (string, error) {
	me := uint32(os.Geteuid())
	var stat unix.Stat_t
	if err := unix.Stat(base, &stat); err != nil {
		return "", err
	}
	// In a user namespace, the host's root shows as the overflow user.
	const overflowUID = 65534
	trustedOwner := stat.Uid == me || stat.Uid == 0 || (stat.Uid == overflowUID && stat.Mode&unix.S_ISVTX != 0)
	isOpen := OthersMayWrite(stat.Mode, stat.Uid, stat.Gid) && stat.Mode&unix.S_ISVTX == 0
	if !trustedOwner || (isOpen && !trusted) {
		return "", errors.New("a stranger could replace what is in it")
	}
	path := filepath.Join(base, fmt.Sprint("jitonce-", me))
	for attempt, stem := 1, path; attempt <= 8; attempt++ {
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if unix.Lstat(path, &stat) == nil && stat.Uid == me && stat.Mode&unix.S_IFMT == unix.S_IFDIR &&
			!OthersMayWrite(stat.Mode, me, stat.Gid) {
			if stat.Mode&0o777 != 0o700 { // After a wipe, a runtime may have made it again under the user's umask.
				_ = os.Chmod(path, 0o700)
			}
			return path, unix.Access(path, unix.W_OK)
		}
		path = fmt.Sprint(stem, "-", attempt)
	}
	return "", errors.New("others own all of our names in it")
}

// IsOurScratch reports whether a scratch directory that was chosen on another node is private on this one too.
// It makes a missing one.
func IsOurScratch(path string) bool {
	claimed, err := claimScratch(filepath.Dir(path), false)
	return err == nil && claimed == path
}

// ReclaimScratch is IsOurScratch for one that was chosen on this node, whose parent has therefore passed the checks.
func ReclaimScratch(path string) bool {
	claimed, err := claimScratch(filepath.Dir(path), true)
	return err == nil && claimed == path
}

// CanCreateIn makes a directory if it is missing, and reports whether this process may make others in it.
func CanCreateIn(dir string) bool {
	return os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK|unix.X_OK) == nil
}

// OthersMayWrite reports whether a file's mode lets anyone but its owner write it.
// A group with its owner's number has no other member, by the convention that makes umask 002 safe.
func OthersMayWrite(mode, uid, gid uint32) bool {
	return mode&0o002 != 0 || (mode&0o020 != 0 && gid != uid)
}
