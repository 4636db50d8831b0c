package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pythonSwitches are Python's one-letter options that take no value, and so can stand before the m of `-um`.
const pythonSwitches = "bBdEIiOPqRsSuvx"

// CommandName is what journals keep of a command line, such as "python job.py" or "mpirun python -m solver".
// Arguments can hold secrets, so a word is kept only if it is the program, an interpreter, or the script or module
// that is run. A word counts as a script only if a file has that name.
func CommandName(arguments []string) string {
	if len(arguments) == 0 || arguments[0] == "" {
		return ""
	}
	// A process that has rewritten its title has all of that in its first word.
	program := filepath.Base(arguments[0])
	if !isFile(arguments[0]) {
		first, _, _ := strings.Cut(arguments[0], " ")
		program = filepath.Base(first)
	}
	switch {
	case isPython(program):
		return join(program, pythonTarget(arguments[1:]))
	case isScript(program):
		return program
	}
	for i, word := range arguments[1:] { // The program may be a launcher, whose options we do not know.
		name := filepath.Base(word)
		switch {
		case strings.Contains(word, "="):
		case isPython(name):
			target := pythonTarget(arguments[i+2:])
			if strings.HasPrefix(target, "-m") && !runsWhatFollows(program, arguments[1:i+1]) { // "python" may be an option's value
				target = ""
			}
			return join(program, join(name, target))
		case isScript(name) && isFile(word):
			return join(program, name)
		}
	}
	return program
}

// pythonTarget finds what Python's own arguments tell it to run. It is empty for `-c` and for stdin.
func pythonTarget(arguments []string) string {
	for i := 0; i < len(arguments); i++ {
		word := arguments[i]
		if word == "-" || !strings.HasPrefix(word, "-") {
			if !isFile(word) {
				return ""
			}
			return filepath.Base(word)
		}
		at := strings.IndexAny(word, "cmWX") // Of the letters that can share a word, only these take a value.
		if at < 0 || strings.Trim(word[1:at], pythonSwitches) != "" {
			continue
		}
		value := word[at+1:]
		if value == "" && i+1 < len(arguments) {
			i++
			value = arguments[i]
		}
		switch word[at] {
		case 'c':
			return ""
		case 'm':
			return join("-m", value)
		}
	}
	return ""
}

func isPython(name string) bool {
	return slices.Contains([]string{"python", "pypy", "ipython"}, strings.TrimRight(name, "0123456789.t"))
}

// runsWhatFollows is true of a usual launcher, if none of its arguments so far could be the program that it runs.
func runsWhatFollows(program string, arguments []string) bool {
	mayBeProgram := func(word string) bool {
		return !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") && strings.Trim(word, "0123456789,-") != ""
	}
	return slices.Contains(strings.Fields("srun mpirun mpiexec env time nice taskset numactl"), program) &&
		!slices.ContainsFunc(arguments, mayBeProgram)
}

func isScript(name string) bool {
	return slices.Contains([]string{".py", ".sh", ".bash", ".ipynb", ".sbatch", ".slurm"}, filepath.Ext(name))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func join(first, rest string) string { return strings.TrimSpace(first + " " + rest) }
