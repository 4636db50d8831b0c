// Package cuda isolates the CUDA driver's cache of compiled PTX.
//
// That cache has no known format, so it cannot be shared, and it is not safe for processes that write together.
// Each process therefore gets a slot: a directory on the node that has one user at a time, and lasts for later runs.
// Where nothing on the node lasts, the driver keeps its own cache (lifetime.go).
package cuda

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

// Prepare gives the run a slot. It looks for no GPU, since the environment may be copied to a node that has one.
func Prepare(s *launch.Setup) error {
	directory := s.Private("cuda")
	if s.Settings.Mode == config.NoCache {
		s.Env.Set("CUDA_CACHE_DISABLE", "1")
	} else if s.Scratch == "" || losesWarmCache(s) {
		return nil
	} else if len(s.Command) == 0 { // Under `jitonce env` no process stands for the run, so none could hold a slot.
		directory = filepath.Join(s.Lasting("cuda"), "env")
	} else if slot, err := rundir.ClaimSlot(s.Lasting("cuda"), s.RunDir); err == nil {
		directory = slot
	}
	s.Env.Move("CUDA_CACHE_PATH", directory)

	if s.Env.Get("CUDA_CACHE_DIR") == "" {
		return nil
	}
	if rank := host.CurrentLabels("").Rank; rank != "" && rank != "0" { // One warning is enough for a job.
		return nil
	}
	return errors.New("CUDA_CACHE_DIR is set, which the CUDA driver does not document; " +
		"jitonce sets CUDA_CACHE_PATH, so you can unset it")
}

// Verbs has `cuda-start`, by which a process asks for a slot of its own: all children of a run inherit the same one.
func Verbs(c *agent.Conn) map[string]agent.Handler {
	start := func(_ context.Context, request protocol.Frame) (protocol.Frame, error) {
		inherited := request.Fields["path"]
		parent := filepath.Dir(inherited)
		// A path that is no slot is one that the program has chosen itself.
		if !c.Program.Settings.LeavesAlone("cuda") && filepath.Base(parent) == "cuda" && rundir.IsLasting(parent) {
			if slot, err := rundir.NarrowSlot(inherited, c.Program.PID); err == nil {
				return agent.OK(protocol.Fields{"directory": slot}), nil
			}
		}
		return agent.OK(nil), nil
	}
	return map[string]agent.Handler{"cuda-start": start}
}
