package host

import (
	"os"
	"strings"
	"testing"
)

func inDirectoryWithScripts(t testing.TB) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"job.py", "job.sh", "solver", "my job.py"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACommandLosesItsArguments(t *testing.T) {
	inDirectoryWithScripts(t)
	for line, want := range map[string]string{
		"/opt/bin/python3.13t|./job.py|--token|SECRET.py": "python3.13t job.py",
		"python|-u|-X|dev|-Wignore|my job.py|SECRET":      "python my job.py",
		"python|solver|job.py":                            "python solver",
		"python|-um|pytest|SECRET":                        "python -m pytest",
		"python|-mpytest|SECRET":                          "python -m pytest",
		"python|-c|login('SECRET')|job.py":                "python",
		"python|-Ic|job.py":                               "python",
		"python|-|SECRET":                                 "python",
		"python|SECRET":                                   "python",
		"mpirun|-n|4|-x|KEY=SECRET/python|python|job.py":  "mpirun python job.py",
		"srun|python|-m|solver":                           "srun python -m solver",
		"srun|-n|4|python|-m|solver":                      "srun python -m solver",
		"srun|login|--user|python|-mSECRET":               "srun python",
		"login|--user|python|-mSECRET":                    "login python",
		"python|-pS3mSECRET|--checkm|job.py":              "python job.py",
		"torchrun|--rdzv-id|SECRET|job.py":                "torchrun job.py",
		"bash|-c|python job.py SECRET":                    "bash",
		"bash|-e|job.sh|SECRET":                           "bash job.sh",
		"./job.sh|job.py":                                 "job.sh",
		"./solver|--password|SECRET.py":                   "solver",
		"worker: SECRET/idle":                             "worker:",
		"":                                                "",
	} {
		if got := CommandName(strings.Split(line, "|")); got != want {
			t.Errorf("%s became %q, not %q", line, got, want)
		}
	}
}

func FuzzWhatFollowsAScriptIsNeverKept(f *testing.F) {
	f.Add("-m\x00SECRET\x00python")
	f.Fuzz(func(t *testing.T, text string) {
		inDirectoryWithScripts(t)
		words := strings.Split(text, "\x00")
		CommandName(words)
		if got := CommandName(append([]string{"python", "job.py"}, words...)); got != "python job.py" {
			t.Fatalf("got %q", got)
		}
	})
}
