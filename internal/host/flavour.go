// Package host describes the machine and the job: CPU flavour, scheduler labels, scratch space.
package host

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"
)

// Features that no compiler emits code for. They vary with firmware, microcode and hypervisor among equal CPUs.
const notInstructions = "HYPERVISOR HTT HYBRID_CPU VMX SVM SEV SME SGX TME TDX VTE VMPL VMSA IBS IBPB IBRS STIBP SPEC_CTRL " +
	"MD_CLEAR FLUSH_L1D IA32_ SRBDS SRSO SBPB PSFD RRSBA BHI_ IDPRED MCDT MCAOVERFLOW SUCCOR PPIN CPPC CPBOOST NRIPS LBRVIRT " +
	"MSR TOPEXT TLB_ TSA_ TSCRATEMSR PMU_ EFER_ INT_WBINVD EVTSTRM"

var flavour = sync.OnceValue(func() string {
	features := slices.DeleteFunc(cpuid.CPU.FeatureSet(), func(feature string) bool {
		return slices.ContainsFunc(strings.Fields(notInstructions), func(prefix string) bool { return strings.HasPrefix(feature, prefix) })
	})
	name := runtime.GOARCH
	if level := cpuid.CPU.X64Level(); level > 0 {
		name = fmt.Sprintf("x86-64-v%d", level)
	} else {
		features = append(features, hardwareCapabilities()...)
	}
	slices.Sort(features)
	return fmt.Sprintf("%s-%08x", name, uint32(xxhash.Sum64String(strings.Join(features, " "))))
})

// Flavour names the instructions that this process's CPU runs, as in x86-64-v3-1a2b3c4d.
func Flavour() string { return flavour() }

// hardwareCapabilities covers the Arm features, such as SVE2, that only the kernel reports.
func hardwareCapabilities() (words []string) {
	const hwcap, hwcap2 = 16, 26
	vector, _ := unix.Auxv()
	for _, pair := range vector {
		if pair[0] == hwcap || pair[0] == hwcap2 {
			words = append(words, fmt.Sprint(pair))
		}
	}
	return words
}
