// Package numba keeps a run's processes out of Numba's own cache, in which those that write together can be served
// each other's code. The adapter that replaces that cache is python/jitonce/hooks/numba.
//
// The adapter arrives by PYTHONPATH, which a job script may replace and `python -I` ignores. Three things stand
// behind it. The run has a NUMBA_CACHE_DIR of its own. A preloaded library, the guard, puts the hooks back on
// PYTHONPATH or keeps the process apart (guard/guard.c). And the agent warns if Numba's cache is used anyway (watch.go).
package numba

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/host"
)

//go:embed guard/*.c
var guardSources embed.FS

// Guard is the preloaded library. Most runs never need it, so it is not worth the risk of a copy in scratch.
var Guard = launch.Library{Name: "guard", Sources: guardSources, NeverInScratch: true}

// The loader prints an error in each process that cannot find a preloaded file. So the guard takes itself out of
// LD_PRELOAD in the programs that this variable lists: those that carry the environment to where the file may be missing.
const (
	dropInVariable     = config.InternalPrefix + "UNGUARDED"
	containerLaunchers = "apptainer,singularity,ch-run,bwrap,chroot,proot"
	nodeLaunchers      = "srun,sbatch,qsub,bsub,aprun,jsrun,flux"
	// These count only in a scheduler's job. Elsewhere they mostly stay on one machine, and its ranks need the guard.
	mpiLaunchers = "mpirun,mpiexec,mpiexec.hydra"
)

// Prepare moves Numba's own cache, and preloads the guard.
func Prepare(s *launch.Setup) error {
	s.Env.SetPath("NUMBA_CACHE_DIR", s.Private("numba"))
	if !mayLoseHooks(s.Command) {
		return nil
	}
	// A failure is not worth a warning now. If it turns out to matter, the agent says so.
	if dir, err := s.Preload(Guard); err == nil {
		launchers := containerLaunchers
		if filesystem, _ := host.FilesystemOf(dir); !filesystem.Shared {
			launchers += "," + nodeLaunchers
			if host.CurrentLabels("").Job != "" {
				launchers += "," + mpiLaunchers
			}
		}
		s.Env.Set(dropInVariable, launchers)
	}
	return nil
}

// mayLoseHooks is false where the guard is not needed: for a Python that has jitonce's wheel, whose .pth file loads
// the hooks, and for one that has no Numba. What any other command will start cannot be known.
func mayLoseHooks(command []string) bool {
	if len(command) == 0 {
		return true
	}
	// PREFIX/bin/python links to a file such as python3.12, and its packages are in PREFIX/lib/python3.12.
	program, _ := exec.LookPath(command[0])
	target, _ := filepath.EvalSymlinks(program)
	packages := filepath.Join(program, "../../lib", filepath.Base(target), "site-packages")
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(packages, name))
		return err == nil
	}
	ignoresPath := len(command) > 1 && strings.HasPrefix(command[1], "-") && strings.ContainsAny(command[1], "IES")
	return !has(".") || (!has("jitonce-hooks.pth") && (has("numba") || ignoresPath))
}
