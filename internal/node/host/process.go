package host

import (
	"fmt"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/node/proc"
)

// ancestry yields the name and the first environment of each ancestor, nearest first.
type ancestry func(yield func(name string, env environment) bool)

func ancestors(yield func(string, environment) bool) {
	for pid := os.Getppid(); pid > 1; {
		process, err := proc.Find(pid)
		if err != nil || !yield(process.Name, proc.EnvironmentOf(pid)) {
			return
		}
		pid = process.Parent
	}
}

// LabelsOf describes another process of this node, by the environment that it started with.
func LabelsOf(pid int) Labels {
	labels := readLabels(proc.EnvironmentOf(pid), func(func(string, environment) bool) {})
	labels.Node, _ = os.Hostname()
	return labels
}

var pidSpace = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	name, _ := os.Hostname()
	return fmt.Sprintf("%012x", xxhash.Sum64String(string(boot)+namespace+name)>>16)
})

// PIDSpace is equal for two processes only if a pid means the same to both.
func PIDSpace() string { return pidSpace() }
