package rundir

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// lastUsed makes a directory with one file of 100 kB.
func lastUsed(t *testing.T, dir string, days time.Duration) string {
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(filepath.Join(dir, "file"), make([]byte, 100_000), 0o600) != nil {
		t.Fatal("cannot make", dir)
	}
	then := time.Now().Add(-days * day)
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chtimes(path, then, then) })
	return dir
}

func expect(t *testing.T, stay map[string]bool) {
	t.Helper()
	for path, want := range stay {
		if exists(path) != want {
			t.Errorf("%s should stay: %v", path, want)
		}
	}
}

func TestLastingDirectoriesLoseWholeItemsThatNobodyUses(t *testing.T) {
	scratch := newScratch(t)
	item := func(runtime, name string, days time.Duration) string {
		return lastUsed(t, filepath.Join(Lasting(scratch, runtime), name), days)
	}
	ancient, old, recent, today := item("a", "1", 31), item("a", "2", 9), item("b", "3", 5), item("b", "4", 0)
	held := item("c", "5", 40)
	hold, err := Hold(filepath.Dir(held))
	if err != nil {
		t.Fatal(err)
	}
	defer hold.Close()
	trimLasting(scratch, 1<<30)
	expect(t, map[string]bool{ancient: false, old: true})
	trimLasting(scratch, 350_000)
	expect(t, map[string]bool{old: false, recent: true})
	trimLasting(scratch, 0)
	expect(t, map[string]bool{recent: false, today: true, held: true})
}

func TestTheHooksOfEarlierReleasesGoOnceNobodyNamesThem(t *testing.T) {
	scratch, home := newScratch(t), t.TempDir()
	hooks := func(digit string, days time.Duration) string {
		return lastUsed(t, filepath.Join(home, "jitonce-hooks-0123456789abcde"+digit), days)
	}
	running, newest, second, unused := hooks("0", 400), hooks("1", 3), hooks("2", 50), hooks("3", 200)
	library := lastUsed(t, filepath.Join(home, "jitonce-shim-0123456789abcdef"), 400)
	killed, foreign := lastUsed(t, filepath.Join(home, "unfinished-123"), 1), lastUsed(t, filepath.Join(home, "unfinished-thesis"), 400)
	startSleeper(t, Variable+"="+NewRun(scratch), "PYTHONPATH="+running)
	SweepAssets(scratch)
	expect(t, map[string]bool{running: true, newest: true, second: true, unused: false, library: true, killed: false, foreign: true})
}

func TestANodesAgentsShareOneSweepAnInterval(t *testing.T) {
	scratch, sweeps := newScratch(t), 0
	for range 3 {
		Seldom(scratch, "test", time.Hour, func() {
			Seldom(scratch, "test", time.Hour, func() { sweeps++ })
			sweeps++
		})
	}
	if sweeps != 1 {
		t.Errorf("%d sweeps", sweeps)
	}
}
