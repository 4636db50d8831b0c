package agent

import (
	"os"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/protocol"
	"github.com/jitonce/jitonce/internal/runtimes"
)

func init() { verbs["bohrium"] = (*session).bohrium }

// bohrium takes a process's variables, and answers with those that it should set.
func (s *session) bohrium(request protocol.Frame) (protocol.Frame, error) {
	binary, _ := os.Executable()
	getenv := func(name string) string { return request.Fields[name] }
	variables, err := runtimes.BohriumVariables(getenv, binary, filepath.Join(s.program.runDir, "bohrium"))
	if err != nil {
		s.client.Warn("bohrium", err.Error())
	}
	return protocol.Frame{Verb: "ok", Fields: variables}, nil
}
