package launch

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// newHome gives the test an empty cache directory, and returns that and a scratch directory.
func newHome(t *testing.T) (cache, scratch string) {
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	return filepath.Join(home, "jitonce"), t.TempDir()
}

func mustEnsure(t *testing.T, a asset, scratch, wantUnder string) string {
	t.Helper()
	dir, err := a.ensure(scratch)
	if err != nil || filepath.Dir(dir) != wantUnder || !a.isWhole(dir) {
		t.Errorf("got %q, %v; want a whole asset in %s", dir, err, wantUnder)
	}
	return dir
}

func TestRanksOfSeveralNodesInstallTheHooksTogether(t *testing.T) {
	cache, _ := newHome(t)
	var ranks sync.WaitGroup
	for range 4 {
		scratch := t.TempDir()
		ranks.Go(func() { mustEnsure(t, hooksAsset(), scratch, cache) })
	}
	ranks.Wait()
	left, _ := filepath.Glob(cache + "/*")
	entry, _ := filepath.Glob(cache + "/*/_jitonce/__init__.py")
	if len(left) != 1 || len(entry) != 1 {
		t.Error("the cache holds", left, entry)
	}
}

func TestDamagedHooksAreReplaced(t *testing.T) {
	cache, scratch := newHome(t)
	file := filepath.Join(mustEnsure(t, hooksAsset(), scratch, cache), "sitecustomize.py")
	for _, damage := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 9) }} {
		_ = damage(file)
		mustEnsure(t, hooksAsset(), scratch, cache)
		if info, err := os.Stat(file); err != nil || info.Size() <= 9 {
			t.Error(info, err)
		}
	}
}

func TestTheHooksGoToScratchIfTheCacheWillNotDo(t *testing.T) {
	cache, scratch := newHome(t)
	mustEnsure(t, hooksAsset(), scratch, cache)
	_ = os.Chmod(cache, 0o777)
	mustEnsure(t, hooksAsset(), scratch, scratch)
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "a:b")) // PYTHONPATH could not name it.
	mustEnsure(t, hooksAsset(), scratch, scratch)
	if dir, err := hooksAsset().ensure(""); err == nil {
		t.Error("with no place for them, the hooks went to", dir)
	}
}

//go:embed testdata/*.c
var sources embed.FS

var library = Library{Name: "testdata", Sources: sources}

// useCompiler makes a shell script the only compiler. The file that it returns gets a byte for each call.
func useCompiler(t *testing.T, script string) (calls string) {
	bin := t.TempDir()
	script = "#!/bin/sh\nPATH='" + os.Getenv("PATH") + "'; echo >>'" + bin + "/calls'\n" + script
	_ = os.WriteFile(bin+"/gcc", []byte(script), 0o700)
	t.Setenv("PATH", bin)
	t.Setenv("CC", "")
	return bin + "/calls"
}

func TestALibraryIsCompiledOnceAndAgainOnlyIfDamaged(t *testing.T) {
	_, scratch := newHome(t)
	calls := useCompiler(t, `exec gcc "$@"`)
	wantCompiles := 1
	preload := func() (dir string) {
		setup := &Setup{Env: NewEnvironment(nil), Scratch: scratch}
		dir, err := setup.Preload(library)
		child := exec.Command("/bin/cat", "/proc/self/maps")
		child.Env = setup.Env.Pairs()
		maps, _ := child.Output()
		compiles, _ := os.ReadFile(calls)
		if err != nil || !strings.Contains(string(maps), dir) || len(compiles) != wantCompiles {
			t.Fatalf("%v after %d compiles, not %d; the child loaded:\n%s", err, len(compiles), wantCompiles, maps)
		}
		return dir
	}
	preload()
	dir := preload()
	copies, _ := filepath.Glob(filepath.Join(dir, "*", library.file()))
	for _, path := range append(copies, filepath.Join(dir, library.file())) {
		_ = os.Truncate(path, 100)
		wantCompiles++
		preload()
	}
}

func TestAFailedBuildSaysWhyAndLeavesNothing(t *testing.T) {
	for script, want := range map[string]string{"echo out of licences; exit 1": "out of licences", "": "wrote no library"} {
		t.Run(want, func(t *testing.T) {
			cache, scratch := newHome(t)
			useCompiler(t, script)
			_, err := library.ensure(scratch)
			inCache, _ := os.ReadDir(cache)
			inScratch, _ := filepath.Glob(scratch + "/*-*")
			if err == nil || !strings.Contains(err.Error(), want) || len(inCache)+len(inScratch) > 0 {
				t.Error(err, inCache, inScratch)
			}
		})
	}
}
