// Package host describes the machine and the job: CPU flavour, scheduler labels, scratch space.
package host

import (
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"
)

var flavour = sync.OnceValue(func() string {
	name, features := describeCPU()
	return fmt.Sprintf("%s-%08x", name, uint32(xxhash.Sum64String(fmt.Sprint(features))))
})

// Flavour names the instructions that this process's CPU runs, as in x86-64-v3-1a2b3c4d.
func Flavour() string { return flavour() }
