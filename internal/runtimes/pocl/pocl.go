// Package pocl shares the compiles of PoCL, the OpenCL implementation for CPUs.
//
// PoCL has no hooks, but its cache is a directory of files with a known layout (file.go). So each process gets an
// empty directory of its own (directory.go), and a preloaded library, the shim, reports what PoCL does there.
// When PoCL looks for a file that is missing, the agent fetches it. When PoCL renames a new file into place,
// the agent stores it (verbs.go). A compile that ends in neither has failed (failure.go).
package pocl

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
)

//go:embed shim/*.c shim/*.h
var shimSources embed.FS

// Shim is the library that reports to the agent.
var Shim = launch.Library{Name: "shim", Sources: shimSources}

// Prepare moves PoCL's cache, and preloads the shim where PoCL is installed.
func Prepare(s *launch.Setup) error {
	// The cache moves even where PoCL is not found, since a job script may yet activate an environment that has it.
	s.Env.SetPath("POCL_CACHE_DIR", s.Private("pocl"))
	if s.Settings.Mode == config.NoCache {
		s.Env.Set("POCL_KERNEL_CACHE", "0")
		return nil
	}
	// Without a scratch directory there is no agent, and the shim would have nobody to report to.
	if s.Scratch == "" || (!s.Settings.AsksFor("pocl") && !isInstalled(s)) {
		return nil
	}
	if _, err := s.Preload(Shim); err != nil {
		return fmt.Errorf("PoCL's kernels are isolated but not shared, since %w; install gcc, or a packaged jitonce", err)
	}
	return nil
}

// isInstalled looks for PoCL where OpenCL's loaders do.
func isInstalled(s *launch.Setup) bool {
	vendors := cmp.Or(s.Env.Get("OCL_ICD_VENDORS"), s.Env.Get("OPENCL_VENDOR_PATH"), "/etc/OpenCL/vendors")
	if strings.Contains(s.Env.Get("OCL_ICD_FILENAMES"), "pocl") || listsPoCL(vendors) || namesPoCL(vendors) {
		return true
	}
	return slices.ContainsFunc(s.Prefixes(), func(prefix string) bool {
		if listsPoCL(prefix + "/etc/OpenCL/vendors") {
			return true
		}
		// PoCL's wheel puts it inside PyOpenCL. That is looked for only in a venv, whose lib is small enough to list.
		_, err := os.Stat(prefix + "/pyvenv.cfg")
		if err != nil {
			return false
		}
		pythons, _ := os.ReadDir(prefix + "/lib")
		return slices.ContainsFunc(pythons, func(python os.DirEntry) bool {
			return listsPoCL(filepath.Join(prefix, "lib", python.Name(), "site-packages/pyopencl/.libs"))
		})
	})
}

func listsPoCL(vendors string) bool {
	files, _ := os.ReadDir(vendors)
	return slices.ContainsFunc(files, func(file os.DirEntry) bool {
		return strings.HasSuffix(file.Name(), ".icd") && namesPoCL(filepath.Join(vendors, file.Name()))
	})
}

// namesPoCL is true of PoCL's library, and of an ICD file that points to it.
func namesPoCL(path string) bool {
	if name := filepath.Base(path); strings.HasPrefix(name, "libpocl") || name == "pocl.icd" {
		return true
	} else if !strings.HasSuffix(name, ".icd") {
		return false
	}
	library, _ := os.ReadFile(path)
	return strings.Contains(string(library), "pocl")
}
