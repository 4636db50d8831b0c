// Command jitonce runs a program so that its JIT compilers build each kernel once for the whole cluster.
//
// A program must find descriptors 0 to 2 closed if jitonce did. But before any Go code runs, Go's runtime opens
// /dev/null on those that are closed, and nothing then tells them from inherited ones. So code that runs earlier
// still opens them close-on-exec. With cgo it is a constructor in static.go. Without, it is in start_*.s,
// and takes the linker flag -E=jitonce_start.
package main

import (
	"os"

	"github.com/jitonce/jitonce/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[0], os.Args[1:])) }
