package hang

import (
	"path/filepath"
	"slices"

	"github.com/jitonce/jitonce/internal/diagnose/hang/pystack"
	"github.com/jitonce/jitonce/internal/node/proc"
)

// poolThreads counts a pool's three helper threads and the one that uses it.
const poolThreads = 4

// abandonedPool recognises a wait for a multiprocessing.Pool that has nothing left to do: no task is being
// sent, run or received. The system calls alone look like any idle program, so it goes by the Python stacks.
func abandonedPool(p *process) (Hang, bool) {
	// While the main thread can go on, the program may yet finish without the pool.
	if main := p.threads[0]; len(p.threads) < poolThreads || !main.WaitsForever() || !main.WaitIsPrivate() {
		return Hang{}, false
	}
	family := p.Tree()
	if len(family) < 2 {
		return Hang{}, false
	}
	waiter, helpers, ok := poolWaiter(p)
	if !ok {
		return Hang{}, false
	}
	workers, ok := idleWorkers(family[1:])
	if !ok {
		return Hang{}, false
	}
	hang, ok := p.hang(DeadWorker, waiter, []string{"multiprocessing.Pool"})
	hang.fingerprint += wakeupCounts(slices.Concat(helpers, workers)...)
	return hang, ok
}

// poolWaiter returns the thread that waits for a pool and the pool's own threads, if all of those are idle.
func poolWaiter(p *process) (waiter proc.Thread, helpers []proc.Thread, ok bool) {
	stacks := p.pythonStacks()
	waits := func(t proc.Thread) bool {
		return t.WaitsForever() && innermostIs(skipFrames(stacks[t.TID], "threading.py"), "pool.py", "wait", "next", "join")
	}
	main := p.threads[0]
	for _, thread := range p.threads {
		stack := stacks[thread.TID]
		switch {
		case anyFrameIs(stack, "pool.py", "_handle_tasks", "_handle_results", "worker"):
			idle := innermostIs(skipFrames(stack, "connection.py"), "pool.py", "_handle_tasks", "_handle_results", "worker")
			if !idle || (!thread.WaitsForever() && !thread.Reads()) {
				return waiter, nil, false
			}
			helpers = append(helpers, thread)
		case waits(thread):
			if !ok {
				waiter, ok = thread, true
			}
		case len(stack) > 0 && thread != main && !waits(main) && !anyFrameIs(stack, "pool.py", "_handle_workers"):
			return waiter, nil, false // the main thread may be waiting for this one instead
		}
	}
	return waiter, helpers, ok
}

// idleWorkers returns the main threads of the pool workers, if there are some and all wait for their queues.
func idleWorkers(descendants []proc.Stat) (workers []proc.Thread, ok bool) {
	for _, stat := range descendants {
		p, err := examine(stat)
		if err != nil {
			return nil, false
		}
		main, stack := p.threads[0], p.pythonStacks()[stat.PID]
		p.close()
		switch {
		case anyFrameIs(stack, "pool.py", "worker"):
			queue := skipFrames(stack, "connection.py", "synchronize.py")
			idle := innermostIs(queue, "queues.py", "get", "put") && innermostIs(queue[1:], "pool.py", "worker")
			if _, asleep := main.Mark(); !idle || !asleep || (!main.WaitsForever() && !main.Reads()) {
				return nil, false
			}
			workers = append(workers, main)
		case anyFrameIs(stack, "spawn.py", "_main") && !anyFrameIs(stack, "process.py", "_bootstrap"):
			return nil, false // a worker that is still importing the program
		}
	}
	return workers, len(workers) > 0
}

// innermostIs reports whether the innermost frame is one of these functions of multiprocessing.
func innermostIs(stack []pystack.Frame, file string, functions ...string) bool {
	return len(stack) > 0 && anyFrameIs(stack[:1], file, functions...)
}

// anyFrameIs reports whether any frame is one of these functions of multiprocessing, or of its fork multiprocess.
func anyFrameIs(stack []pystack.Frame, file string, functions ...string) bool {
	return slices.ContainsFunc(stack, func(frame pystack.Frame) bool {
		dir, name := filepath.Split(frame.File)
		return name == file && hasPrefix(filepath.Base(dir), "multiprocess") && slices.Contains(functions, frame.Function)
	})
}

// skipFrames drops the innermost frames for as long as they lie in these files.
func skipFrames(stack []pystack.Frame, files ...string) []pystack.Frame {
	for len(stack) > 0 && slices.Contains(files, filepath.Base(stack[0].File)) {
		stack = stack[1:]
	}
	return stack
}
