//go:build !cgo

#include "textflag.h"

// See main.go. This opens /dev/null until it gets a descriptor above 2, closes that one, and starts Go.
TEXT jitonce_start(SB), NOSPLIT|NOFRAME, $0
again:
	MOVD $56, R8 // openat
	MOVD $null<>(SB), R1
	MOVD $0x80002, R2 // O_RDWR | O_CLOEXEC
	SVC
	CMP  $2, R0
	BLS  again // The comparison is unsigned, so an error ends the loop too.
	MOVD $57, R8 // close
	SVC
	JMP  _rt0_arm64_linux(SB)

DATA  null<>(SB)/10, $"/dev/null"
GLOBL null<>(SB), RODATA|NOPTR, $10
