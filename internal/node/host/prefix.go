package host

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var prefix = sync.OnceValue(func() string {
	binary, err := os.Executable()
	if err != nil {
		return ""
	}
	if filepath.Base(filepath.Dir(binary)) != "bin" {
		if original := onPath("jitonce"); original != "" && original != binary && isSameBuild(original, binary) {
			binary = original
		}
	}
	return filepath.Dir(filepath.Dir(binary))
})

// Prefix returns the directory in which jitonce is installed, as PREFIX/bin/jitonce, or "" if that is unknown.
//
// Some launchers run a copy of the binary that they have sent to the node, as PALS and `srun --bcast` do. The site's
// settings and the shipped libraries are then beside the original, which is the same build on PATH.
func Prefix() string { return prefix() }

func onPath(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}

// isSameBuild compares sizes and first pages, which hold the build's id.
func isSameBuild(one, other string) bool {
	size, page := describeBinary(one)
	otherSize, otherPage := describeBinary(other)
	return size > 0 && size == otherSize && bytes.Equal(page, otherPage)
}

func describeBinary(path string) (size int64, firstPage []byte) {
	file, err := os.Open(path)
	if err != nil {
		return 0, nil
	}
	defer file.Close()
	firstPage, _ = io.ReadAll(io.LimitReader(file, 4096))
	size, _ = file.Seek(0, io.SeekEnd)
	return size, firstPage
}
