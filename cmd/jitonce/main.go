// Command jitonce runs a program so that its JIT compilers build each kernel once for the whole cluster.
package main

import (
	"os"

	"github.com/jitonce/jitonce/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
