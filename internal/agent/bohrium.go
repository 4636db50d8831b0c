package agent

import (
	"os"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/wire"
)

func init() { verbs["bohrium"] = (*session).bohrium }

// bohrium takes a process's variables, and answers with those that it should set.
func (s *session) bohrium(request wire.Frame) (wire.Frame, error) {
	binary, _ := os.Executable()
	getenv := func(name string) string { return request.Fields[name] }
	variables, err := runtimes.BohriumVariables(getenv, binary, filepath.Join(s.program.runDir, "bohrium"))
	if err != nil {
		s.client.Warn("bohrium", err.Error())
	}
	return wire.Frame{Verb: "ok", Fields: variables}, nil
}
