package warm

import (
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// This is an allowance for a worker that imports a large package and compiles its kernels, not a measurement.
const bytesPerWorker = 768 << 20

// DefaultWorkers is the number of CPUs that this process may use, as far as the memory that it may use allows.
// Go's own GOMAXPROCS follows the affinity and a cgroup's quota.
func DefaultWorkers() int {
	workers := uint64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	for _, limit := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := limit(); err == nil {
			workers = min(workers, bytes/bytesPerWorker)
		}
	}
	return max(int(workers), 1)
}
