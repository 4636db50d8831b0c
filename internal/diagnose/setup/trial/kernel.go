package trial

import (
	_ "embed"
	"path/filepath"
	"slices"
)

// Every kernel sums the squares of the numbers below 10.
const rightAnswer = "285"

const (
	pythonFile = "kernels.py"
	cFile      = "kernel.c"
)

//go:embed kernels.py
var pythonSource string

const cSource = `int printf(const char *, ...);

int main(void) {
  int sum = 0;
  for (int i = 0; i < 10; i++) sum += i * i;
  printf("answer: %d\n", sum);
  return 0;
}
`

// A Kernel is a program to try.
type Kernel struct {
	entries string // the runtime under which the cache should keep it
	// command may write in work, which is new for each process.
	command func(b *Bench, work string) []string
}

// Python is one of the functions in kernels.py, which has the name of the runtime that keeps its entries.
// It first imports those of the modules that exist.
func Python(python, function string, modules ...string) Kernel {
	return Kernel{entries: function, command: func(b *Bench, work string) []string {
		return append([]string{python, filepath.Join(b.dir, pythonFile), function, work}, modules...)
	}}
}

// Hooks needs no runtime: it stores a number through the hooks' own client.
func Hooks(python string) Kernel { return Python(python, "doctor") }

// Imports compiles nothing. Importing a module is what installs its hooks.
func Imports(python string, modules ...string) Kernel { return Python(python, "nothing", modules...) }

// C builds a program with `jitonce cc`, and runs it.
func C(compiler string) Kernel {
	return Kernel{entries: "cc", command: func(b *Bench, work string) []string {
		program := filepath.Join(work, "kernel")
		return slices.Concat(
			[]string{"/bin/sh", "-c", `"$@" && exec "$0"`, program, b.binary, "cc"},
			b.flags, // it reads the user's files again
			[]string{compiler, "-std=c99", filepath.Join(b.dir, cFile), "-o", program},
		)
	}}
}
