package foreign

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// twoSignatures is an index as Numba writes it: a version, then (stamp, {1: file, 2: file}).
const twoSignatures = "\x80\x04\x8c\x010\x94." +
	"\x80\x04\x95\x29\x00\x00\x00\x00\x00\x00\x00K\x00}\x94(K\x01\x8c\x0bf.py3.1.nbc\x94K\x02\x8c\x0bf.py3.2.nbc\x94u\x86."

func write(t *testing.T, root, name, content string, age time.Duration) string {
	t.Helper()
	path, then := filepath.Join(root, name), time.Now().Add(-age)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil || os.Chtimes(path, then, then) != nil {
		t.Fatal("cannot write ", path)
	}
	return path
}

func TestOnlyOldLocksAndFilesOfKnownCachesAreJudged(t *testing.T) {
	const day = 24 * time.Hour
	root, _ := filepath.EvalSymlinks(t.TempDir())
	want := []string{
		write(t, root, "fenics/libffcx_forms_1.c", "", day),
		write(t, root, "pyopencl-compiler-cache-v2-py3/lock", "", day),
		write(t, root, "torch_extensions/py311_cpu/dead/lock", "", day),
	}
	for _, name := range []string{"fenics/libffcx_forms_2.c", "fenics/libffcx_forms_2.c.cached", "project/lock", "project/uv.lock",
		"project/boot.nbi", "project/robot.nbc", "project/empty.so", "project/program.bc", "torch_extensions/py311_cpu/building/lock"} {
		write(t, root, name, "", day)
	}
	write(t, root, "torch_extensions/py311_cpu/building/.ninja_log", "", 0)
	write(t, root, "codepy-compiler-cache-v5/lock", "", time.Minute)
	var got []string
	for _, problem := range Scan(root).Problems {
		got = append(got, problem.Path)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEveryPrefixOfAnIndexIsCutShort(t *testing.T) {
	for size := range len(twoSignatures) + 1 {
		if _, err := splitPickles([]byte(twoSignatures[:size]), indexPickles); (err == nil) != (size == len(twoSignatures)) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func FuzzScanAndFix(f *testing.F) {
	f.Add(twoSignatures)
	f.Add("BC\xc0\xde\x5d\x0c\x00\x00\x00\x00\x00\x00")
	f.Add("\x7fELF\x02\x01")
	f.Add("SQLite format 3\x00")
	f.Fuzz(func(t *testing.T, content string) {
		root, program := t.TempDir(), "AB/AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/"
		for _, name := range []string{"f.py3.nbi", "f.py3.2.nbc", program + "program.bc", program + "k/1-1-1/k.so", "pdict-v5.sqlite"} {
			write(t, root, name, content, 0)
		}
		for _, problem := range Scan(root).Problems {
			if err := problem.Fix(); err != nil {
				t.Fatal(err)
			}
		}
		if left := Scan(root).Problems; len(left) > 0 {
			t.Errorf("still there: %+v", left)
		}
	})
}
