package agent_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/manage/gc"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
)

var (
	requests = flag.Int("requests", 10_000, "the fewest requests that the fault test makes")
	seed     = flag.Uint64("seed", 1, "what the fault test draws its choices from")
)

const (
	nodes, clientsPerNode = 3, 6
	maxWait               = 300 * time.Millisecond
	// A stalled holder keeps its lease for the rest of the run, so a wait without a bound never ends.
	bound = maxWait + 20*time.Second
	// The players store several times this much, so gc and the nodes' trims run all along.
	maxSize = 12 << 20
)

// A trial is real agents on one store, and the clients that the test plays.
type trial struct {
	*testing.T
	root string

	asked, hits atomic.Int64
	enough      atomic.Bool
	mutex       sync.Mutex
	longest     time.Duration
	injected    map[string]int
}

func (t *trial) count(fault string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.injected[fault]++
}

func (t *trial) connect(node int) (connection *client.Client, lost *bool) {
	values := config.Defaults()
	for name, text := range map[string]string{
		"store": filepath.Join(t.root, "store"), "local": filepath.Join(t.root, fmt.Sprint("node", node)), "max_wait": maxWait.String(),
	} {
		values[name] = config.Value{Text: text}
	}
	if !t.enough.Load() {
		values["max_size"] = config.Value{Text: strconv.Itoa(maxSize)}
	}
	lost = new(bool)
	return client.Connect(values, func(text string) { *lost = *lost || strings.HasPrefix(text, "compiling without") }), lost
}

func kernel(number int64) (entry.Key, []byte) {
	name, repeats := strconv.FormatInt(number, 10), 1+int(number*7919%2000)
	if number%211 == 0 {
		repeats = 600_000 // too large for the agent's memory
	}
	return entry.Key{Runtime: "test", Name: name, Parts: map[string]string{"source": name}}, bytes.Repeat([]byte(name+";"), repeats)
}

// ask makes one request, and checks its answer.
func (t *trial) ask(connection *client.Client, number int64) (*client.Ticket, []byte) {
	key, code := kernel(number)
	began := time.Now()
	ticket := connection.Get(key)
	t.mutex.Lock()
	t.longest = max(t.longest, time.Since(began))
	t.mutex.Unlock()
	if ticket.Hit && !bytes.Equal(ticket.Entry, code) {
		t.Errorf("wrong bytes for kernel %d", number)
	}
	return ticket, code
}

// play is one program after another. All want the same few new kernels, and now and then an old one.
func (t *trial) play(node int, random *rand.Rand) {
	for !t.enough.Load() {
		connection, lost := t.connect(node)
		for left := random.IntN(100); left > 0 && !*lost; left-- {
			number := t.asked.Add(1)/8 + random.Int64N(3)
			if random.IntN(4) == 0 {
				number = random.Int64N(number + 1)
			}
			switch ticket, code := t.ask(connection, number); {
			case ticket.Hit && random.IntN(200) == 0:
				t.count("revoked entry")
				ticket.Reject("it did not load")
				left = 0
			case ticket.Hit:
				t.hits.Add(1)
				ticket.Loaded()
			case random.IntN(100) == 0:
				t.count("stalled client")
				defer connection.Close()
				connection, lost = t.connect(node)
			case random.IntN(50) == 0:
				t.count("killed client")
				left = 0
			case random.IntN(50) == 0:
				t.count("failed compile")
				ticket.Abandon("it failed")
			default:
				ticket.Put(code, nil)
			}
		}
		connection.Close()
	}
}

// vandalise does to a file in the store or on a node what purges, quotas and bad disks do.
func (t *trial) vandalise(random *rand.Rand) {
	folder := []string{"store/v1", "node*/*/tier/*/v1"}[random.IntN(2)]
	part := []string{fmt.Sprintf("objects/%x?", random.IntN(16)), "packs"}[random.IntN(8)/7]
	paths, _ := filepath.Glob(filepath.Join(t.root, folder, part, "*"))
	if len(paths) == 0 {
		return
	}
	path := paths[random.IntN(len(paths))]
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	var info fs.FileInfo
	if err == nil {
		defer file.Close()
		info, err = file.Stat()
	}
	switch choice := random.IntN(3); {
	case err != nil || choice == 0:
		t.count("purged file")
		_ = os.Remove(path)
	case choice == 1:
		t.count("file cut short")
		_ = file.Truncate(random.Int64N(info.Size() + 1))
	default:
		t.count("altered file")
		_, _ = file.WriteAt([]byte("?"), random.Int64N(info.Size()+1))
	}
}

// The choices are seeded, but the order in which real processes meet them is not.
func TestFaults(test *testing.T) {
	t := &trial{T: test, root: test.TempDir(), injected: map[string]int{}}
	saboteurs := startSabotage(t.T, t.root, *seed)
	var players sync.WaitGroup
	for i := range nodes * clientsPerNode {
		players.Go(func() { t.play(i%nodes, rand.New(rand.NewPCG(*seed, uint64(i)))) })
	}
	players.Go(func() { t.play(nodes, rand.New(rand.NewPCG(*seed, 1<<33))) }) // alone, so its agent gets to pack
	finished := make(chan struct{})
	go func() { players.Wait(); close(finished) }()
	random, damaged := rand.New(rand.NewPCG(*seed, 1<<32)), int64(0)
	for running := true; running; {
		select {
		case <-finished:
			running = false
		case <-time.After(10 * time.Millisecond):
			for saboteurs.resume(); damaged < t.asked.Load()/40; damaged++ {
				t.vandalise(random)
			}
			if done := t.asked.Load() / int64(*requests); done > 0 && (done > 10 || len(saboteurs.tally()) == len(faults())) {
				t.enough.Store(true)
			}
		}
	}
	saboteurs.stop()
	maps.Copy(t.injected, saboteurs.tally())
	t.Logf("%d requests, %d hits, longest wait %v", t.asked.Load(), t.hits.Load(), t.longest.Round(time.Millisecond))
	for _, fault := range slices.Concat(faultNames(), []string{
		"stalled client", "killed client", "failed compile", "revoked entry", "purged file", "file cut short", "altered file",
	}) {
		if t.Logf("%6d × %s", t.injected[fault], fault); t.injected[fault] == 0 {
			t.Errorf("the run never met the fault %q", fault)
		}
	}
	if t.longest > bound || t.hits.Load() < t.asked.Load()/3 {
		t.Error("a wait passed its bound, or too little was shared for the run to mean much")
	}
	saboteurs.waitForAgents() // each still drops what it found damaged
	t.checkThatUpkeepKeptUp()
	t.checkThatTheStoreHeals()
}

// checkThatUpkeepKeptUp allows for what came after the last agent that was killed in a collection.
func (t *trial) checkThatUpkeepKeptUp() {
	s := store.Open(filepath.Join(t.root, "store"), backend.Private)
	var size int64
	err := s.Walk(func(_ entry.Ref, bytes int64, _ time.Time) { size += bytes })
	revoked, _ := s.Revocations()
	t.Logf("the store holds %.2f of its cap, and %d revocations", float64(size)/maxSize, len(revoked))
	if err != nil || size > 2*maxSize {
		t.Errorf("upkeep has fallen behind; error %v", err)
	}
	_ = gc.Continue(s, gc.Policy{MaxSize: maxSize}) // or that collection would evict entries while the store heals
}

func (t *trial) checkThatTheStoreHeals() {
	for pass := range 2 {
		connection, _ := t.connect(nodes + 1 + pass)
		for number := range min(t.asked.Load()/8, 2000) {
			if ticket, code := t.ask(connection, number); ticket.Hit {
				ticket.Loaded()
			} else if ticket.Put(code, nil); pass == 1 {
				t.Errorf("kernel %d is missing after a run without faults", number)
			}
		}
		connection.Close()
	}
}
