package crash

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/proc"
)

// witnessed starts a process that waits, with a witness that has no pidfd if the kernel is to look old.
func witnessed(t *testing.T, oldKernel bool) (*exec.Cmd, *ExitWatcher) {
	t.Helper()
	command := exec.Command("sleep", "600")
	command.Dir = t.TempDir() // for core files
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	stat, _ := proc.Find(command.Process.Pid)
	witness := &ExitWatcher{id: stat.ID, pidfd: -1}
	if !oldKernel {
		witness = NewExitWatcher(stat.PID)
	}
	t.Cleanup(func() { _ = command.Process.Kill(); _ = command.Wait(); witness.Close() })
	return command, witness
}

func TestWitnessTellsACrashFromAKill(t *testing.T) {
	signals := map[unix.Signal]bool{unix.SIGSEGV: true, unix.SIGABRT: true, unix.SIGKILL: false, unix.SIGTERM: false}
	for _, oldKernel := range []bool{true, !pidfdKeepsStatus()} {
		for signal, want := range signals {
			command, witness := witnessed(t, oldKernel)
			witness.Loading(true)
			if _, crashed := witness.Crash(); crashed {
				t.Error("a live process has crashed")
			}
			_ = command.Process.Signal(signal)
			if oldKernel {
				_ = unix.Waitid(unix.P_PID, command.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
				witness.glance()
			}
			_ = command.Wait()
			if how, crashed := witness.Crash(); crashed != want || (want && how != "died of "+unix.SignalName(signal)) {
				t.Errorf("%v, old kernel %v: got %q", signal, oldKernel, how)
			}
		}
	}
}

func TestAnUnseenEndCountsAsACrash(t *testing.T) {
	command, witness := witnessed(t, true)
	_ = command.Process.Signal(unix.SIGABRT)
	_ = command.Wait()
	if _, crashed := witness.Crash(); !crashed {
		t.Error("the entry would crash the next job too")
	}
}
