package agent

import (
	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/runtimes"
)

func init() { verbs["cuda-start"] = (*session).cudaStart }

func (s *session) cudaStart(request protocol.Frame) (protocol.Frame, error) {
	if s.program.Settings.LeavesAlone("cuda") {
		return done, nil
	}
	directory := runtimes.CUDADirectory(request.Fields["path"], s.program.PID)
	return protocol.Frame{Verb: "ok", Fields: protocol.Fields{"directory": directory}}, nil
}
