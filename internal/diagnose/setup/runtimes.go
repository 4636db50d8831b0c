package setup

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/diagnose/setup/trial"
	"github.com/jitonce/jitonce/internal/runtimes"
)

// askPython reads packages' metadata, and imports neither them nor anything from the working directory.
const askPython = `
import sys
sys.path[:] = filter(None, sys.path)
import json, os
found = {"python": sys.version.split()[0]}
if sys.version_info >= (3, 9):
    from importlib import metadata
    found["supported"] = "yes"
    for name in sys.argv[1:]:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            pass
else:
    for name in sys.argv[1:]:
        if any(os.path.isdir(os.path.join(path, name)) for path in sys.path):
            found[name] = "unknown version"
print("packages: " + json.dumps(found))
`

// Python is the interpreter on PATH.
type Python struct {
	Path    string        `json:"path"`
	Version string        `json:"version"`
	Trial   trial.Outcome `json:"trial"` // of the hooks and an agent, with no runtime

	supported bool
}

// Runtime is a runtime that jitonce knows.
type Runtime struct {
	Name    string        `json:"name"`
	Version string        `json:"version"` // empty if it was not found
	Gets    string        `json:"gets"`
	Note    string        `json:"note"`
	Trial   trial.Outcome `json:"trial"`
}

func (r *Report) checkRuntimes(ctx context.Context, settings config.Settings) {
	all := runtimes.All(settings)
	var distributions []string
	for _, runtime := range all {
		distributions = append(distributions, runtime.Distributions...)
	}
	versions := r.findPackages(ctx, distributions)
	var needHooks []string
	for _, runtime := range all {
		row := Runtime{Name: runtime.Name, Gets: runtime.Gets, Note: runtime.Note, Version: nativeVersion(ctx, runtime.Name)}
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
		if row.Version != "" && row.Gets == runtimes.Once && len(runtime.Hooks) > 0 {
			needHooks = append(needHooks, row.Name)
		}
		r.Runtimes = append(r.Runtimes, row)
	}
	r.checkPythonVersion(needHooks)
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
	output, err := ask(ctx, append([]string{r.Python.Path, "-c", askPython}, distributions...)...)
	if err != nil {
		r.Python.Trial = trial.Failed
		r.judgeHooks(trial.Result{Fault: trial.FailsAlone, Cause: err.Error()})
		return nil
	}
	// A wrapper or a sitecustomize may have printed something before the answer, or after it.
	_, answer, _ := strings.Cut(output, "packages: ")
	if err := json.NewDecoder(strings.NewReader(answer)).Decode(&versions); err != nil {
		r.add(Problem, repairPython, "%s does not say which packages it has: %v", r.Python.Path, err)
	}
	r.Python.Version, r.Python.supported = versions["python"], versions["supported"] != ""
	return versions
}

// checkPythonVersion lets an old Python pass if it has no runtime, since it may be the system's and run no job.
func (r *Report) checkPythonVersion(unshared []string) {
	const upgrade = "use Python 3.9 or later"
	switch {
	case r.Python.Version == "" || r.Python.supported:
	case len(unshared) > 0:
		r.add(Problem, upgrade, "the hooks do not run on Python %s, so nothing of %s is shared", r.Python.Version, strings.Join(unshared, ", "))
	default:
		r.add(Note, upgrade, "the hooks do not run on Python %s", r.Python.Version)
	}
}

// ask runs a command without jitonce, and returns its output.
func ask(ctx context.Context, command ...string) (string, error) {
	var stdout, stderr strings.Builder
	if err := trial.Run(ctx, command, trial.UserEnvironment(), &stdout, &stderr); err != nil {
		return "", errors.New(trial.Explain(err, stderr.String()))
	}
	return stdout.String(), nil
}

// nativeVersion finds the runtimes that are no Python package, without loading them.
func nativeVersion(ctx context.Context, runtime string) string {
	switch runtime {
	case "cc":
		return compilerVersion(ctx)
	case "pocl":
		return poclVersion()
	case "cuda":
		version, _ := os.ReadFile("/sys/module/nvidia/version")
		return strings.TrimSpace(string(version))
	}
	return ""
}

// findCompiler tries cc last: on a Cray it is a wrapper that links MPI.
func findCompiler() string {
	for _, name := range []string{"gcc", "clang", "cc"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func compilerVersion(ctx context.Context) string {
	compiler := findCompiler()
	if compiler == "" {
		return ""
	}
	// Since GCC 7, the second option alone may give only the major version. Other compilers pass over the first.
	version, _ := ask(ctx, compiler, "-dumpfullversion", "-dumpversion")
	version, _, _ = strings.Cut(version, "\n")
	return strings.TrimSpace(filepath.Base(compiler) + " " + version)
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
