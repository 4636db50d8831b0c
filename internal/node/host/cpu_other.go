//go:build !amd64

package host

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// describeCPU takes the features from the hardware capabilities that the kernel gives each process.
func describeCPU() (name string, features []uint64) {
	const hwcap, hwcap2, hwcap3 = 16, 26, 29
	vector, _ := unix.Auxv()
	for _, pair := range vector {
		if pair[0] == hwcap || pair[0] == hwcap2 || pair[0] == hwcap3 {
			features = append(features, uint64(pair[0]), uint64(pair[1]))
		}
	}
	return runtime.GOARCH, features
}
