package hang

import (
	"testing"

	"github.com/jitonce/jitonce/internal/node/proc"
)

func TestFirstReturn(t *testing.T) {
	libc := proc.Mapping{Start: 0x1000, End: 0x9000}
	for arch, c := range map[string]struct {
		code string
		want uint64
	}{
		// sub $0xe8,%rsp holds the opcode of a call; then call -0x100
		"amd64": {"\x48\x81\xec\xe8\x00\x00\x00\x64\xe8\x00\xff\xff\xff\x90", 0x200d},
		// nop; bl -0x100; nop
		"arm64": {"\x1f\x20\x03\xd5\xc0\xff\xff\x97\x1f\x20\x03\xd5", 0x2008},
	} {
		if got := firstReturn(arch, []byte(c.code), 0x2000, libc); got != c.want {
			t.Errorf("%s: got %#x, want %#x", arch, got, c.want)
		}
	}
}
