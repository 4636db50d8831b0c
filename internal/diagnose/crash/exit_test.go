package crash

import (
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/node/proc"
)

// watched starts a process that waits, with a watcher that has no pidfd if the kernel is to look old.
func watched(t *testing.T, oldKernel bool) (*exec.Cmd, *ExitWatcher) {
	t.Helper()
	command := exec.Command("sleep", "600")
	command.Dir = t.TempDir() // for core files
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	stat, _ := proc.Find(command.Process.Pid)
	watcher := &ExitWatcher{id: stat.ID, pidfd: -1, killsBefore: outOfMemoryKills()}
	if !oldKernel {
		watcher = NewExitWatcher(stat.PID)
	}
	t.Cleanup(func() { _ = command.Process.Kill(); _ = command.Wait(); watcher.Close() })
	return command, watcher
}

// awaitStatus waits until the watcher's own polling has seen the status of a process that nobody has reaped yet.
func awaitStatus(t *testing.T, watcher *ExitWatcher) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		watcher.mutex.Lock()
		known := watcher.known
		watcher.mutex.Unlock()
		if known {
			return
		}
	}
	t.Fatal("the watcher does not poll during a load")
}

func TestWatcherTellsACrashFromAKill(t *testing.T) {
	signals := map[unix.Signal]bool{unix.SIGSEGV: true, unix.SIGABRT: true, unix.SIGKILL: false, unix.SIGTERM: false}
	for _, oldKernel := range []bool{true, !pidfdKeepsStatus()} {
		for signal, want := range signals {
			command, watcher := watched(t, oldKernel)
			watcher.Loading(true)
			if _, crashed := watcher.Crash(); crashed {
				t.Error("a live process has crashed")
			}
			_ = command.Process.Signal(signal)
			if oldKernel {
				awaitStatus(t, watcher)
			}
			_ = command.Wait()
			if how, crashed := watcher.Crash(); crashed != want || (want && how != "died of "+unix.SignalName(signal)) {
				t.Errorf("%v, old kernel %v: got %q", signal, oldKernel, how)
			}
		}
	}
}

func TestAnUnseenEndCountsAsACrash(t *testing.T) {
	command, watcher := watched(t, true)
	_ = command.Process.Signal(unix.SIGABRT)
	_ = command.Wait()
	if _, crashed := watcher.Crash(); !crashed {
		t.Error("the entry would crash the next job too")
	}
}

func TestAnUnseenEndIsNoCrashIfTheNodeRanOutOfMemory(t *testing.T) {
	command, watcher := watched(t, true)
	watcher.killsBefore = "fewer"
	_ = command.Process.Kill()
	_ = command.Wait()
	if _, crashed := watcher.Crash(); crashed {
		t.Error("a sound entry would be revoked")
	}
}
