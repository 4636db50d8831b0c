package agent_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
)

const (
	deadAfter  = 150 * time.Millisecond
	stoppedFor = 3 * deadAfter
	stopFault  = "stopped agent"
)

// TestMain makes this binary the agent that clients start: the real one, with short intervals and a faulty filesystem.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "agent" {
		os.Exit(m.Run())
	}
	socket, listener := os.Args[2], os.NewFile(client.ListenerDescriptor, "socket")
	timing := cache.DefaultTiming()
	timing.Beat, timing.Dead, timing.FirstPoll, timing.LastPoll = deadAfter/5, deadAfter, time.Millisecond, 20*time.Millisecond
	dir.Intercept = newSaboteur(filepath.Join(socket, "../../../..")).intercept
	_ = agent.Serve(listener, socket, timing, nil)
}

// A fault strikes an operation on files whose paths end in a match of pattern, once in so many.
type fault struct {
	name, operation, pattern string
	oneIn                    int
	strike                   func(perform func() error) error
}

func faults() (all []fault) {
	die := func(func() error) error { _ = unix.Kill(os.Getpid(), unix.SIGKILL); select {} }
	for _, step := range []fault{
		{"taking a lease", "mkdir", ".lease", 400, nil},
		{"creating a file", "open", ".tmp", 1500, nil},
		{"writing it", "write", ".tmp", 1500, nil},
		{"renaming it", "rename", ".entry", 1500, nil},
		{"releasing the lease", "remove", ".lease", 400, nil},
		{"a checkpoint of gc", "rename", `todo\.gc\.\w+`, 40, nil},
		{"removing a packed or evicted entry", "remove", `store/.*\.entry`, 2000, nil},
		{"trimming a node's copy", "remove", `tier/.*\.entry`, 4000, nil},
	} {
		all = append(all,
			fault{"kill before " + step.name, step.operation, step.pattern, step.oneIn, die},
			fault{"kill after " + step.name, step.operation, step.pattern, step.oneIn, func(perform func() error) error { _ = perform(); return die(nil) }})
	}
	for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.ESTALE, unix.EIO} {
		all = append(all, fault{unix.ErrnoName(errno), "", "", 4000, func(func() error) error { return errno }})
	}
	return append(all,
		fault{"kill while packing", "rename", ".pack", 20, die},
		fault{"rename that reports failure after succeeding", "rename", "", 50, func(perform func() error) error { _ = perform(); return unix.EIO }},
		fault{stopFault, "remove", ".lease", 200, func(perform func() error) error { _ = unix.Kill(os.Getpid(), unix.SIGSTOP); return perform() }})
}

func faultNames() (names []string) {
	for _, f := range faults() {
		names = append(names, f.name)
	}
	return names
}

// A saboteur lives in an agent. The file "seed" turns it on, and it has a file in the folder "agents",
// which it touches as it stops. Each time that a fault strikes, it adds a byte to that fault's file in "faults".
type saboteur struct {
	root   string
	faults []fault
	mutex  sync.Mutex
	random *rand.Rand
}

func newSaboteur(root string) *saboteur {
	_ = os.WriteFile(filepath.Join(root, "agents", strconv.Itoa(os.Getpid())), nil, 0o600)
	text, _ := os.ReadFile(filepath.Join(root, "seed"))
	seed, _ := strconv.ParseUint(string(text), 10, 64)
	earlier, strikes := sabotage{root}.tally(), 0
	for _, count := range earlier {
		strikes += count
	}
	s := &saboteur{root: root, faults: faults(), random: rand.New(rand.NewPCG(seed, uint64(strikes)))}
	// So that even a short run meets every fault, one that has not struck yet is likelier.
	for i, f := range s.faults {
		if earlier[f.name] == 0 {
			s.faults[i].oneIn = max(f.oneIn/20, 1)
		}
	}
	return s
}

func (s *saboteur) intercept(operation, path string, perform func() error) error {
	s.mutex.Lock()
	i := slices.IndexFunc(s.faults, func(f fault) bool {
		return (f.operation == "" || f.operation == operation) && s.random.IntN(f.oneIn) == 0 &&
			regexp.MustCompile(f.pattern+"$").MatchString(path)
	})
	s.mutex.Unlock()
	if i < 0 {
		return perform()
	}
	if _, off := os.Stat(filepath.Join(s.root, "seed")); off != nil {
		return perform()
	}
	if report, err := os.OpenFile(filepath.Join(s.root, "faults", s.faults[i].name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_, _ = report.WriteString(".")
		report.Close()
	}
	if s.faults[i].name == stopFault {
		_ = os.Chtimes(filepath.Join(s.root, "agents", strconv.Itoa(os.Getpid())), time.Now(), time.Now())
	}
	return s.faults[i].strike(perform)
}

// sabotage is the test's end of the saboteurs.
type sabotage struct{ root string }

func startSabotage(t *testing.T, root string, seed uint64) sabotage {
	_ = os.Mkdir(filepath.Join(root, "faults"), 0o700)
	_ = os.Mkdir(filepath.Join(root, "agents"), 0o700)
	_ = os.WriteFile(filepath.Join(root, "seed"), fmt.Append(nil, seed), 0o600)
	s := sabotage{root}
	t.Cleanup(s.waitForAgents) // they write to root until they exit
	return s
}

func (s sabotage) waitForAgents() {
	for deadline := time.Now().Add(time.Minute); s.resume() > 0 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
}

// resume continues the agents that have been stopped for long enough to lose their leases, and counts all that run.
func (s sabotage) resume() (agents int) {
	started, _ := os.ReadDir(filepath.Join(s.root, "agents"))
	for _, item := range started {
		pid, _ := strconv.Atoi(item.Name())
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if info, err := item.Info(); err != nil || !strings.Contains(string(command), s.root) {
			_ = os.Remove(filepath.Join(s.root, "agents", item.Name()))
		} else if agents++; time.Since(info.ModTime()) > stoppedFor {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
	return agents
}

func (s sabotage) stop() { _ = os.Remove(filepath.Join(s.root, "seed")) }

// tally counts what the saboteurs have done.
func (s sabotage) tally() map[string]int {
	counts := map[string]int{}
	reports, _ := os.ReadDir(filepath.Join(s.root, "faults"))
	for _, report := range reports {
		if info, err := report.Info(); err == nil {
			counts[report.Name()] = int(info.Size())
		}
	}
	return counts
}
