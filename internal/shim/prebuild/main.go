// Prebuild compiles the shim for a package, and prints the directory that it made.
//
//	go run ./internal/shim/prebuild PREFIX/lib/jitonce amd64 gcc
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/shim"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: prebuild DIRECTORY GOARCH COMPILER [FLAG...]")
	}
	dir := filepath.Join(os.Args[1], shim.Name(os.Args[2]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		log.Fatal(err)
	}
	if err := shim.Build(context.Background(), dir, os.Args[3:]); err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
