package cuda

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/launch"
)

// losesWarmCache reports whether slots would end with this job, while the driver's own cache would outlive it.
// Every rank of every job would then repeat the compiles that the driver had kept.
func losesWarmCache(s *launch.Setup) bool {
	base := filepath.Dir(s.Scratch)
	var jobs []string
	for _, variable := range []string{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"} {
		if job, _, _ := strings.Cut(s.Env.Get(variable), "."); job != "" { // PBS adds its server's name
			jobs = append(jobs, job)
		}
	}
	if len(jobs) > 0 && isJobs(base, jobs, mountOf(base, "self"), mountOf(base, "1")) {
		return true
	}
	// All of a container's own storage ends with it, so only a cache in its image or on a volume is worth more.
	own := cmp.Or(s.Env.Get("CUDA_CACHE_PATH"), filepath.Join(s.Env.Get("HOME"), ".nv/ComputeCache"))
	return isContainers(base, s.Env.Get("KUBERNETES_SERVICE_HOST") != "") && isKept(own, base)
}

// isJobs is true of a directory that is named after the job, or is mounted for it alone, as Slurm's
// job_container/tmpfs does with /tmp. The node's first process does not see such a mount, if it can be seen itself.
func isJobs(directory string, jobs []string, ours, nodes mount) bool {
	words := strings.FieldsFunc(directory+" "+ours.root, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	isNamed := slices.ContainsFunc(jobs, func(job string) bool { return slices.Contains(words, job) })
	return isNamed || (ours != mount{} && nodes != mount{} && ours != nodes)
}

func isContainers(directory string, inPod bool) bool {
	var stat unix.Statfs_t
	if unix.Statfs(directory, &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return true
	}
	return inPod && strings.Contains(mountOf(directory, "self").root, "/kubernetes.io~empty-dir/")
}

// isKept is true of a cache that is there already, or that would be made on another filesystem than scratch.
func isKept(cache, scratch string) bool {
	var theirs, ours unix.Stat_t
	nearest := cache
	for unix.Stat(nearest, &theirs) != nil && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
	}
	return nearest == cache || (unix.Stat(scratch, &ours) == nil && theirs.Dev != ours.Dev && !isContainers(nearest, false))
}

// A mount is the place that a directory's files come from.
type mount struct {
	device string
	root   string // the directory's path within that device
}

// mountOf finds a directory in a process's table of mounts. It is zero if that cannot be read.
func mountOf(directory, process string) mount {
	if resolved, err := filepath.EvalSymlinks(directory); err == nil {
		directory = resolved
	}
	table, _ := os.ReadFile("/proc/" + process + "/mountinfo")
	return findMount(string(table), directory)
}

// findMount reads the format of proc_pid_mountinfo(5). Of two mounts on one point, the later hides the earlier.
func findMount(table, directory string) (found mount) {
	const device, root, point = 2, 3, 4
	directory = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(directory) + "/"
	shortest := len(directory)
	for line := range strings.Lines(table) {
		fields := strings.SplitN(line, " ", point+2)
		if len(fields) < point+2 {
			continue
		}
		if rest, holds := strings.CutPrefix(directory, strings.TrimSuffix(fields[point], "/")+"/"); holds && len(rest) <= shortest {
			found, shortest = mount{fields[device], filepath.Join(fields[root], rest)}, len(rest)
		}
	}
	return found
}
