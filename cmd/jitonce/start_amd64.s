//go:build !cgo

#include "textflag.h"

// See main.go. This opens /dev/null until it gets a descriptor above 2, closes that one, and starts Go.
TEXT jitonce_start(SB), NOSPLIT|NOFRAME, $0
again:
	MOVQ $2, AX // open
	LEAQ null<>(SB), DI
	MOVQ $0x80002, SI // O_RDWR | O_CLOEXEC
	SYSCALL
	CMPQ AX, $2
	JLS  again // The comparison is unsigned, so an error ends the loop too.
	MOVQ AX, DI
	MOVQ $3, AX // close
	SYSCALL
	JMP  _rt0_amd64_linux(SB)

DATA  null<>(SB)/10, $"/dev/null"
GLOBL null<>(SB), RODATA|NOPTR, $10
