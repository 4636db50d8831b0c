package agent_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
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

// A fault strikes an operation on files whose names end in suffix, once in so many.
type fault struct {
	name, operation, suffix string
	oneIn                   int
	strike                  func(perform func() error) error
}

func faults() (all []fault) {
	die := func(func() error) error { _ = unix.Kill(os.Getpid(), unix.SIGKILL); select {} }
	for _, step := range []fault{
		{"taking a lease", "mkdir", ".lease", 400, nil},
		{"creating a file", "open", ".tmp", 1500, nil},
		{"writing it", "write", ".tmp", 1500, nil},
		{"renaming it", "rename", ".entry", 1500, nil},
		{"releasing the lease", "remove", ".lease", 400, nil},
	} {
		all = append(all,
			fault{"kill before " + step.name, step.operation, step.suffix, step.oneIn, die},
			fault{"kill after " + step.name, step.operation, step.suffix, step.oneIn, func(perform func() error) error { _ = perform(); return die(nil) }})
	}
	for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.ESTALE, unix.EIO} {
		all = append(all, fault{unix.ErrnoName(errno), "", "", 4000, func(func() error) error { return errno }})
	}
	return append(all,
		fault{"kill while packing", "rename", ".pack", 4, die},
		fault{"rename that reports failure after succeeding", "rename", "", 50, func(perform func() error) error { _ = perform(); return unix.EIO }},
		fault{stopFault, "remove", ".lease", 200, func(perform func() error) error { _ = unix.Kill(os.Getpid(), unix.SIGSTOP); return perform() }})
}

func faultNames() (names []string) {
	for _, f := range faults() {
		names = append(names, f.name)
	}
	return names
}

// A saboteur lives in an agent. The file "seed" turns it on, and it reports in the folders "agents" and "faults".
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
	earlier, _ := os.ReadDir(filepath.Join(root, "faults"))
	s := &saboteur{root: root, faults: faults(), random: rand.New(rand.NewPCG(seed, uint64(len(earlier))))}
	// So that even a short run meets every fault, one that has not struck yet is likelier.
	for i, f := range s.faults {
		if !slices.ContainsFunc(earlier, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), f.name+",") }) {
			s.faults[i].oneIn = max(f.oneIn/20, 1)
		}
	}
	return s
}

func (s *saboteur) intercept(operation, path string, perform func() error) error {
	s.mutex.Lock()
	i := slices.IndexFunc(s.faults, func(f fault) bool {
		return (f.operation == "" || f.operation == operation) && strings.HasSuffix(path, f.suffix) && s.random.IntN(f.oneIn) == 0
	})
	s.mutex.Unlock()
	if i < 0 {
		return perform()
	}
	if _, off := os.Stat(filepath.Join(s.root, "seed")); off != nil {
		return perform()
	}
	report := fmt.Sprintf("%s,%d,%d", s.faults[i].name, os.Getpid(), time.Now().UnixNano())
	_ = os.WriteFile(filepath.Join(s.root, "faults", report), nil, 0o600)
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
	latestStop := map[string]int64{}
	stops, _ := filepath.Glob(filepath.Join(s.root, "faults", stopFault+",*"))
	for _, path := range stops {
		words := strings.Split(filepath.Base(path), ",")
		at, _ := strconv.ParseInt(words[2], 10, 64)
		latestStop[words[1]] = max(latestStop[words[1]], at)
	}
	started, _ := os.ReadDir(filepath.Join(s.root, "agents"))
	for _, item := range started {
		pid, _ := strconv.Atoi(item.Name())
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if !strings.Contains(string(command), s.root) {
			_ = os.Remove(filepath.Join(s.root, "agents", item.Name()))
		} else if agents++; time.Since(time.Unix(0, latestStop[item.Name()])) > stoppedFor {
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
		name, _, _ := strings.Cut(report.Name(), ",")
		counts[name]++
	}
	return counts
}
