package host

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// A cpu has EAX to EDX for each leaf and subleaf.
type cpu map[[2]uint32][4]uint32

var (
	nehalem = cpu{{0}: {0xb}, {1}: {0x106a5, 0, 0x009ce3bd, 0xbfebfbff}, {0x80000001}: {0, 0, 0x1, 0x28100800}}
	haswell = cpu{
		{0}: {0xd}, {1}: {0x306c3, 0, 0x7ffafbff, 0xbfebfbff}, {7}: {0, 0x000027ab}, {0x80000001}: {0, 0, 0x21, 0x2c100800},
	}
	skylakeServer = haswell.with(7, 1, bits(16, 17, 28, 30, 31))
)

const upToYMM, upToZMM = 0x7, 0xe7

// with returns the CPU with some bits of one register flipped.
func (c cpu) with(leaf uint32, register int, flipped uint32) cpu {
	changed, registers := maps.Clone(c), c[[2]uint32{leaf}]
	registers[register] ^= flipped
	changed[[2]uint32{leaf}] = registers
	return changed
}

func (c cpu) describe(enabled uint32) string {
	name, features := describe(func(leaf, subleaf uint32) (uint32, uint32, uint32, uint32) {
		r := c[[2]uint32{leaf, subleaf}]
		return r[0], r[1], r[2], r[3]
	}, func() uint32 { return enabled })
	return fmt.Sprintf("%s %x", name, features)
}

// These words are in every key, so a change to them makes every store cold.
func TestKnownCPUsKeepTheirDescriptions(t *testing.T) {
	for got, want := range map[string]string{
		nehalem.describe(upToYMM):       "x86-64-v2 [982201 1 0 0 0 0 0 0 0]",
		haswell.describe(upToYMM):       "x86-64-v3 [76d83203 21 129 0 0 0 0 0 6]",
		skylakeServer.describe(upToZMM): "x86-64-v4 [76d83203 21 d0030129 0 0 0 0 0 e6]",
		skylakeServer.describe(upToYMM): "x86-64-v3 [76d83203 21 d0030129 0 0 0 0 0 6]",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyInstructionsTellCPUsApart(t *testing.T) {
	for name, c := range map[string]struct {
		cpu     cpu
		differs bool
	}{
		"no AVX2":           {haswell.with(7, 1, bits(5)), true},
		"no AES":            {haswell.with(1, 2, bits(25)), true},
		"AMX":               {haswell.with(7, 3, bits(24)), true},
		"a hypervisor":      {haswell.with(1, 2, bits(31, 5)), false},
		"new microcode":     {haswell.with(7, 3, bits(10, 26, 27, 31)), false},
		"another stepping":  {haswell.with(1, 0, 1), false},
		"another core's id": {haswell.with(1, 1, 3<<24), false},
	} {
		if differs := c.cpu.describe(upToYMM) != haswell.describe(upToYMM); differs != c.differs {
			t.Errorf("with %s, the description differs: %v", name, differs)
		}
	}
}

func TestTheKernelAgreesAboutThisCPU(t *testing.T) {
	text, _ := os.ReadFile("/proc/cpuinfo")
	flags := strings.Fields(string(text))
	_, features := describeCPU()
	for flag, found := range map[string]bool{
		"sse4_2": has(features[0], 20), "fma": has(features[0], 12), "abm": has(features[1], 5), "bmi2": has(features[2], 8),
	} {
		if found != slices.Contains(flags, flag) {
			t.Errorf("CPUID says %v of %s", found, flag)
		}
	}
}
