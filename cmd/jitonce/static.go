//go:build cgo && !race

//go:debug netdns=go

package main

// Where a C compiler is installed, a plain `go build` turns cgo on, and the standard library then links to libc.
// This keeps that binary static too. Go's own resolver looks up hosts, and jitonce needs no user's name.
// So libc's calls for those just fail, which keeps out the parts of glibc that load shared libraries.

// #cgo LDFLAGS: -static
// #define UNUSED(name) __asm__(".globl " #name "\n.set " #name ", jitonce_unused");
// __attribute__((used)) int jitonce_unused(void) { return -1; }
// UNUSED(getaddrinfo) UNUSED(freeaddrinfo) UNUSED(getnameinfo) UNUSED(getgrouplist)
// UNUSED(getpwnam_r) UNUSED(getpwuid_r) UNUSED(getgrnam_r) UNUSED(getgrgid_r)
//
// #include <fcntl.h>
// #include <unistd.h>
// /* See main.go. */
// __attribute__((constructor)) static void jitonce_start(void) {
//   int descriptor;
//   do descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
//   while (descriptor >= 0 && descriptor <= STDERR_FILENO);
//   close(descriptor);
// }
import "C"
