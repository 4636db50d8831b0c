package setup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/runtimes"
)

// askPython reads packages' metadata, and imports neither them nor anything from the working directory.
const askPython = `
import sys
sys.path[:] = filter(None, sys.path)
import json
found = {"python": sys.version.split()[0]}
if sys.version_info >= (3, 9):
    from importlib import metadata
    found["supported"] = "yes"
    for name in sys.argv[1:]:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            pass
print("\n" + json.dumps(found))
`

const pythonLimit = time.Minute

// Python is the interpreter on PATH.
type Python struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// Runtime is a runtime that jitonce knows.
type Runtime struct {
	Name    string `json:"name"`
	Version string `json:"version"` // empty if it was not found
	Gets    string `json:"gets"`
	Note    string `json:"note"`
}

func (r *Report) checkRuntimes(ctx context.Context, settings config.Settings) {
	all := runtimes.All(settings)
	var distributions []string
	for _, runtime := range all {
		distributions = append(distributions, runtime.Distributions...)
	}
	versions := r.findPackages(ctx, distributions)
	for _, runtime := range all {
		row := Runtime{Name: runtime.Name, Gets: runtime.Gets, Note: runtime.Note, Version: nativeVersion(runtime.Name)}
		for _, name := range runtime.Distributions {
			if row.Version == "" && versions[name] != "" {
				if row.Version = versions[name]; name != runtime.Name {
					row.Version = name + " " + row.Version
				}
			}
		}
		if settings.LeavesAlone(runtime.Name) || settings.Mode == config.Bypass {
			row.Gets, row.Note = runtimes.LeftAlone, "by your settings"
		}
		r.Runtimes = append(r.Runtimes, row)
	}
}

func (r *Report) findPackages(ctx context.Context, distributions []string) (versions map[string]string) {
	for _, name := range []string{"python3", "python"} {
		if path, err := exec.LookPath(name); err == nil && r.Python.Path == "" {
			r.Python.Path = path
		}
	}
	if r.Python.Path == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pythonLimit)
	defer cancel()
	command := exec.CommandContext(ctx, r.Python.Path, append([]string{"-c", askPython}, distributions...)...)
	command.WaitDelay = time.Second
	output, err := command.Output()
	output = bytes.TrimSpace(output) // a sitecustomize may have printed something first
	if err = cmp.Or(err, json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &versions)); err != nil {
		r.add(Note, "activate the job's environment first", "cannot ask %s for its packages: %v", r.Python.Path, err)
	} else if r.Python.Version = versions["python"]; versions["supported"] == "" {
		r.add(Note, "use Python 3.9 or later", "the hooks do not run on Python %s", r.Python.Version)
	}
	return versions
}

// nativeVersion finds the runtimes that are no Python package, without loading them.
func nativeVersion(runtime string) string {
	switch runtime {
	case "pocl":
		return poclVersion()
	case "cuda":
		version, _ := os.ReadFile("/sys/module/nvidia/version")
		return strings.TrimSpace(string(version))
	}
	return ""
}

func poclVersion() string {
	for _, vendors := range []string{os.Getenv("OCL_ICD_VENDORS"), os.Getenv("CONDA_PREFIX") + "/etc/OpenCL/vendors", "/etc/OpenCL/vendors"} {
		icd, err := os.ReadFile(vendors + "/pocl.icd")
		if err != nil {
			continue
		}
		library := strings.TrimSpace(string(icd))
		paths, _ := filepath.Glob("/usr/lib*/*-linux-gnu/" + library)
		for _, path := range append(paths, "/usr/lib64/"+library, library) {
			data, _ := os.ReadFile(path)
			if match := regexp.MustCompile(`OpenCL \d\.\d (?i:pocl) (\d[\w.+-]*)`).FindSubmatch(data); match != nil {
				return string(match[1])
			}
		}
		return "unknown version"
	}
	return ""
}
