package rundir

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func newScratch(t *testing.T) string { return host.FindScratch(t.TempDir()).Path }

func oldRun(t *testing.T, scratch, id string) string {
	run := filepath.Join(scratch, "private", fmt.Sprintf("run-%x-%s", time.Now().Add(-time.Hour).UnixMilli(), id))
	if err := os.MkdirAll(run, 0o700); err != nil {
		t.Fatal(err)
	}
	return run
}

// startSleeper starts a process with these variables, and returns its pid and a function that ends it.
func startSleeper(t *testing.T, variables ...string) (int, func()) {
	sleeper := exec.Command("sleep", "600")
	sleeper.Env = variables
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	end := func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }
	t.Cleanup(end)
	// Start returns during the exec, a moment before the environment can be read.
	for len(variables) > 0 && proc.Environ(sleeper.Process.Pid)[0] != variables[0] {
		time.Sleep(time.Millisecond)
	}
	return sleeper.Process.Pid, end
}

func TestASweepRemovesOnlyTheRunsThatHaveEnded(t *testing.T) {
	scratch := newScratch(t)
	ended, held, inherited := oldRun(t, scratch, "a"), oldRun(t, scratch, "b"), oldRun(t, scratch, "c")
	foreign := filepath.Join(scratch, "private", "notes")
	_ = os.Mkdir(foreign, 0o700)
	run := Use(held, os.Getpid())
	_, end := startSleeper(t, Variable+"="+inherited)
	Sweep(ended)
	if exists(ended) || !exists(held) || !exists(inherited) {
		t.Errorf("left: ended %v, held %v, inherited %v", exists(ended), exists(held), exists(inherited))
	}
	run.Close()
	end()
	if Sweep(ended); exists(held) || exists(inherited) || !exists(foreign) {
		t.Errorf("left: held %v, inherited %v, foreign %v", exists(held), exists(inherited), exists(foreign))
	}
}

func TestASlotHasOneLivingUser(t *testing.T) {
	scratch := newScratch(t)
	slot, _ := ClaimSlot(Lasting(scratch, "slots"), NewRun(scratch))
	if other, err := ClaimSlot(Lasting(scratch, "slots"), NewRun(scratch)); other == slot || err != nil {
		t.Fatal("a second run got", other, err)
	}
	first, end := startSleeper(t)
	second, _ := startSleeper(t)
	firstSlot, _ := NarrowSlot(slot, first)
	secondSlot, _ := NarrowSlot(slot, second)
	end()
	thirdSlot, _ := NarrowSlot(slot, os.Getpid())
	if firstSlot != slot || secondSlot == slot || thirdSlot != slot {
		t.Errorf("of %s, three processes got %s, %s and %s", slot, firstSlot, secondSlot, thirdSlot)
	}
}

func TestWhatACleanerRemovesIsPutBack(t *testing.T) {
	scratch := newScratch(t)
	runDir, hook := NewRun(scratch), filepath.Join(scratch, "jitonce-hooks-1", "package", "hook.py")
	given, named, lasting := filepath.Join(runDir, "given"), filepath.Join(runDir, "named"), Lasting(scratch, "named")
	elsewhere := filepath.Join(t.TempDir(), "missing")
	pid, _ := startSleeper(t, "A="+named, "B="+lasting, "C="+elsewhere)
	run := Use(runDir, pid)
	defer run.Close()
	run.Keep(given)
	_ = os.MkdirAll(filepath.Dir(hook), 0o700)
	_ = os.WriteFile(hook, []byte("code"), 0o600)
	var backup Backup
	backup.Add(scratch)

	// While others could write to the directory that has taken the name, nothing goes into it.
	_, _, _ = os.RemoveAll(scratch), os.Mkdir(scratch, 0o700), os.Chmod(scratch, 0o777)
	run.Repair()
	if backup.Restore(); exists(runDir) || exists(hook) {
		t.Error("an open directory was used")
	}
	_ = os.Remove(scratch)
	run.Repair()
	backup.Restore()
	code, _ := os.ReadFile(hook)
	if !exists(given) || !exists(named) || !exists(lasting) || exists(elsewhere) || string(code) != "code" {
		t.Error(exists(given), exists(named), exists(lasting), exists(elsewhere), code)
	}
}

func TestACopiedRunLeavesAnOpenScratchDirectory(t *testing.T) {
	ours, theirs := newScratch(t), newScratch(t)
	run := NewRun(theirs)
	if got := OnThisNode(run, ours); got != run {
		t.Error("a private directory was passed over for", got)
	}
	_ = os.Chmod(theirs, 0o777)
	if got := OnThisNode(run, ours); ScratchOf(got) != ours || filepath.Base(got) != filepath.Base(run) {
		t.Error("an open directory became", got)
	}
}
