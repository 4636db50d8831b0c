package host

import "syscall"

// callersUmask is negative until KeepOwnAccess has changed the umask.
var callersUmask = -1

// KeepOwnAccess takes the owner's bits out of the umask. A script that writes a key file may set it to 177, and under
// that we would make directories that no later run could enter. Call it before any other goroutine makes a file.
func KeepOwnAccess() {
	callersUmask = syscall.Umask(0o077)
	syscall.Umask(callersUmask &^ 0o700)
}

// RestoreUmask undoes KeepOwnAccess, for a program that this process is about to become.
func RestoreUmask() {
	if callersUmask >= 0 {
		syscall.Umask(callersUmask)
	}
}
