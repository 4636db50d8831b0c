package host

import "fmt"

// cpuid runs the instruction. No library is used for it, since its output is in every key and must never change
// with an upgrade.
func cpuid(leaf, subleaf uint32) (a, b, c, d uint32)

// enabledRegisters reads XCR0, which says which vector registers the kernel lets programs use.
func enabledRegisters() uint32

func describeCPU() (name string, features []uint32) { return describe(cpuid, enabledRegisters) }

// describe returns the CPU's level in the x86-64 psABI, and the feature bits of the instructions that compilers emit.
// The other bits are left out because they vary with firmware, microcode and hypervisor among equal CPUs.
// Variables are named for their register and leaf: b7 is EBX of leaf 7, and a71 is EAX of leaf 7, subleaf 1.
func describe(cpuid func(leaf, subleaf uint32) (a, b, c, d uint32), enabledRegisters func() uint32) (string, []uint32) {
	var registers, b7, c7, d7, a71, d71, avx10 uint32
	highest, _, _, _ := cpuid(0, 0)
	_, _, c1, _ := cpuid(1, 0)
	_, _, extended, _ := cpuid(0x80000001, 0)
	if has(c1, 27) { // Without OSXSAVE, reading XCR0 would crash.
		registers = enabledRegisters()
	}
	if highest >= 7 {
		var subleaves uint32
		if subleaves, b7, c7, d7 = cpuid(7, 0); subleaves >= 1 {
			a71, _, _, d71 = cpuid(7, 1)
		}
	}
	if has(d71, 19) && highest >= 0x24 {
		_, avx10, _, _ = cpuid(0x24, 0)
	}

	level := 1
	for _, reached := range []bool{
		has(c1, 0, 9, 13, 19, 20, 23) && has(extended, 0),
		has(c1, 12, 22, 28, 29) && has(b7, 3, 5, 8) && has(extended, 5) && has(registers, 1, 2),
		has(b7, 16, 17, 28, 30, 31) && has(registers, 5, 6, 7),
	} {
		if !reached {
			break
		}
		level++
	}
	return fmt.Sprint("x86-64-v", level), []uint32{
		c1 & bits(0, 1, 9, 12, 13, 19, 20, 22, 23, 25, 26, 28, 29, 30),                   // SSE3 to AVX, FMA, AES, RDRAND
		extended & bits(0, 5, 6, 8, 11, 16, 21),                                          // LZCNT, PREFETCHW and AMD's own
		b7 & bits(0, 3, 4, 5, 8, 11, 16, 17, 18, 19, 21, 23, 24, 26, 27, 28, 29, 30, 31), // BMI, AVX2, TSX, AVX-512, ADX, SHA
		c7 & bits(0, 1, 5, 6, 8, 9, 10, 11, 12, 14, 22, 25, 27, 28),                      // later AVX-512, GFNI, VAES, MOVDIR
		d7 & bits(2, 3, 8, 14, 16, 22, 23, 24, 25),                                       // AVX-512 FP16, AMX
		a71 & bits(0, 1, 2, 3, 4, 5, 7, 21, 23, 31),                                      // AVX-VNNI, BF16, AVX-IFMA, SHA512
		d71 & bits(4, 5, 8, 10, 14, 19, 21),                                              // later VNNI, AVX10, APX
		avx10 & 0xff,                                                                     // its version
		registers & bits(1, 2, 5, 6, 7, 17, 18, 19),                                      // XMM, YMM, ZMM, tiles, APX
	}
}

func bits(numbers ...int) (mask uint32) {
	for _, number := range numbers {
		mask |= 1 << number
	}
	return mask
}

func has(word uint32, numbers ...int) bool { return word&bits(numbers...) == bits(numbers...) }
