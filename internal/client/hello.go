// Package client reaches this node's agent, starting one if none answers.
//
// It has three users: `jitonce run` announces a program (AnnounceRun), `jitonce attach` connects an adapter that is
// written in Python or C (Attach), and an adapter in Go is a Client. Each opens its connection with a Hello.
package client

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"os"
	"path/filepath"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

// OnlyVariable is set by `jitonce bisect`. It names a file of key digests, one a line.
// Only those keys are loaded, and nothing is stored.
const OnlyVariable = config.InternalPrefix + "ONLY"

// Each call of jitonce.enable() starts a new run. sessionVariable holds the id of the first, which labels them all.
const sessionVariable = config.InternalPrefix + "SESSION"

// A Role says what a connection is for.
type Role string

// The roles.
const (
	Announce Role = "announce" // a program is about to start; nothing more follows
	HandOver Role = "handover" // the requests come on the socket that is sent along
	Direct   Role = "direct"   // the requests follow on this connection
)

// A Hello opens every connection. Only an agent of the same build reads it, so its form may change freely.
type Hello struct {
	Role     Role
	PID      int
	Labels   host.Labels
	RunDir   string
	Only     string // the value of OnlyVariable
	Warning  string // about the scratch directory
	Settings map[string]string

	scratch         string
	serverVariables []string
}

// NewHello describes process pid, which has this process's environment and belongs to the run at runDir, if any.
func NewHello(role Role, pid int, values config.Values, runDir string) Hello {
	scratch := host.FindScratch(values["local"].Text)
	runDir = rundir.OnThisNode(cmp.Or(runDir, rundir.NewRun(scratch.Path)), scratch.Path)
	labels := currentLabels(runDir)
	if labels.Command = os.Getenv(config.CommandVariable); labels.Command == "" && role == HandOver { // as after enable()
		labels.Command = host.CommandName(proc.ID{PID: pid}.Arguments())
	}
	return Hello{
		Role: role, PID: pid, Labels: labels, RunDir: runDir,
		Only: os.Getenv(OnlyVariable), Warning: scratch.Warning, Settings: values.Texts(), scratch: scratch.Path,
		serverVariables: serverVariables(values.Settings()),
	}
}

func currentLabels(runDir string) host.Labels {
	session := cmp.Or(os.Getenv(sessionVariable), filepath.Base(runDir))
	labels := host.CurrentLabels(session)
	if labels.Job != session {
		labels.Session = session
	}
	return labels
}

// encode returns the hello as a frame. Its body is a gob, since JSON would mangle a path that is not UTF-8.
func (h Hello) encode() []byte {
	var body bytes.Buffer
	_ = gob.NewEncoder(&body).Encode(h)
	return append(protocol.Frame{Verb: "hello", Size: int64(body.Len())}.Head(), body.Bytes()...)
}

// ReadHello reads a connection's first frame.
func ReadHello(frames *protocol.Reader) (hello Hello, err error) {
	frame, err := frames.Next()
	if err == nil {
		err = gob.NewDecoder(frame.Body).Decode(&hello)
	}
	return hello, err
}
