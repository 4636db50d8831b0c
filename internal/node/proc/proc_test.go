package proc

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAReusedPidIsAnotherProcess(t *testing.T) {
	command := exec.Command("sleep", "600")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = command.Process.Kill(); _ = command.Wait() }()
	self, _ := Find(os.Getpid())
	child, _ := Find(command.Process.Pid)
	if !slices.ContainsFunc(self.Tree(), func(s Stat) bool { return s.ID == child.ID }) ||
		!slices.Contains(scannedChildren()(self.PID), child.PID) {
		t.Error("the child is not listed")
	}
	earlier := ID{PID: child.PID, Start: child.Start - 1}
	if !errors.Is(earlier.Kill(), ErrGone) || !errors.Is(earlier.Tell("text"), ErrGone) {
		t.Error("the pid's new owner was touched")
	}
}

func TestAnyNameParses(t *testing.T) {
	stat, err := parseStat([]byte("12 (a) S 1 (\n) Z 7" + strings.Repeat(" 0", 47) + " 6\n"))
	if err != nil || stat.Name != "a) S 1 (\n" || stat.State != 'Z' || stat.Parent != 7 || stat.Status.Signal() != 6 {
		t.Errorf("got %+v, %v", stat, err)
	}
}

func FuzzParsers(f *testing.F) {
	for _, name := range []string{"stat", "maps", "syscall"} {
		data, _ := os.ReadFile(path(os.Getpid(), name))
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if stat, err := parseStat([]byte(text)); err == nil && !strings.Contains(text, "("+stat.Name+")") {
			t.Errorf("invented the name %q", stat.Name)
		}
		if thread := parseSyscall(text); thread.WaitsForever() && !thread.Blocked {
			t.Error("a running thread waits")
		}
		(&Memory{Mappings: parseMaps(text)}).At(1 << 40)
	})
}
