package agent

import (
	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/wire"
)

func init() { verbs["cuda-start"] = (*session).cudaStart }

func (s *session) cudaStart(request wire.Frame) (wire.Frame, error) {
	if s.program.Settings.LeavesAlone("cuda") {
		return done, nil
	}
	directory := runtimes.CUDADirectory(request.Fields["path"], s.program.PID)
	return wire.Frame{Verb: "ok", Fields: wire.Fields{"directory": directory}}, nil
}
