package runtimes

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/shim"
)

func init() {
	register(Runtime{Name: "pocl", Gets: Once, Distributions: []string{"pocl-binary-distribution"}, Prepare: preparePoCL})
}

func preparePoCL(s *Setup) error {
	// Even where PoCL is not found: a job script may yet activate an environment that has it.
	s.Env.Set("POCL_CACHE_DIR", s.Private("pocl"))
	if s.Settings.Mode == config.NoCache {
		s.Env.Set("POCL_KERNEL_CACHE", "0")
		return nil
	}
	if !s.Settings.AsksFor("pocl") && !findsPoCL(s) {
		return nil
	}
	library, err := shim.Ensure(s.Scratch)
	if err != nil {
		return fmt.Errorf("PoCL's kernels are isolated but not shared, since %w; install gcc, or a packaged jitonce", err)
	}
	s.Env.Append("LD_PRELOAD", library, ":")
	// The shim says the same, for programs that replace this variable; this is for those with defaults of their own.
	s.Env.Prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ":")
	return nil
}

// findsPoCL looks where OpenCL's loaders do.
func findsPoCL(s *Setup) bool {
	vendors := cmp.Or(s.Env.Get("OCL_ICD_VENDORS"), s.Env.Get("OPENCL_VENDOR_PATH"), "/etc/OpenCL/vendors")
	if strings.Contains(s.Env.Get("OCL_ICD_FILENAMES"), "pocl") || listsPoCL(vendors) || namesPoCL(vendors) {
		return true
	}
	return slices.ContainsFunc(s.prefixes(), func(prefix string) bool {
		if listsPoCL(prefix + "/etc/OpenCL/vendors") {
			return true
		}
		// PoCL's wheel puts it inside PyOpenCL. Only a venv's lib is small enough to list.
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

// namesPoCL takes an ICD file or a library.
func namesPoCL(path string) bool {
	if name := filepath.Base(path); strings.HasPrefix(name, "libpocl") || name == "pocl.icd" {
		return true
	} else if !strings.HasSuffix(name, ".icd") {
		return false
	}
	library, _ := os.ReadFile(path)
	return strings.Contains(string(library), "pocl")
}

// prefixes lists the conda and virtual environments that the command may run in.
func (s *Setup) prefixes() []string {
	found := []string{s.Env.Get("CONDA_PREFIX"), s.Env.Get("VIRTUAL_ENV")}
	for i, word := range s.Command[:min(len(s.Command), 32)] {
		if i == 0 && !strings.Contains(word, "/") {
			word, _ = exec.LookPath(word)
		}
		if bin := filepath.Dir(word); filepath.Base(bin) == "bin" { // a launcher's arguments too
			found = append(found, filepath.Dir(bin))
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(prefix string) bool { return prefix == "" || prefix == "/" })
}
