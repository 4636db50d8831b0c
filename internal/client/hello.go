// Package client reaches this node's agent, starting one if none answers.
package client

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

// OnlyVariable names a file of key digests, one a line. Only those are loaded, and nothing is stored.
const OnlyVariable = config.InternalPrefix + "ONLY"

// sessionVariable keeps the id of the first run over the later ones that jitonce.enable() starts.
const sessionVariable = config.InternalPrefix + "SESSION"

// A Role says what a connection is for.
type Role string

// The roles.
const (
	Announce Role = "announce" // a program is about to start; nothing more follows
	HandOver Role = "handover" // the requests come on the socket that is sent along
	Direct   Role = "direct"   // the requests follow on this connection
)

// A Hello opens every connection. Only an agent of the same build reads it.
type Hello struct {
	Role     Role
	PID      int
	Labels   host.Labels
	RunDir   string
	Only     string
	Warning  string // about the scratch directory
	Settings map[string]string

	scratch string
}

// NewHello describes process pid, which has this process's environment and belongs to the run at runDir, if any.
func NewHello(role Role, pid int, values config.Values, runDir string) Hello {
	scratch := host.FindScratch(values["local"].Text)
	runDir = rundir.OnThisNode(cmp.Or(runDir, rundir.NewRun(scratch.Path)), scratch.Path)
	return Hello{
		Role: role, PID: pid, Labels: currentLabels(runDir), RunDir: runDir,
		Only: os.Getenv(OnlyVariable), Warning: scratch.Warning, Settings: values.Texts(), scratch: scratch.Path,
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

const settingPrefix = "setting:"

// texts names the fields that travel as they are. JSON would mangle a path that is not UTF-8, and is slow to start.
func (h *Hello) texts() map[string]*string {
	labels := &h.Labels
	return map[string]*string{
		"role": (*string)(&h.Role), "run": &h.RunDir, "only": &h.Only, "warning": &h.Warning,
		"launcher": &labels.Launcher, "job": &labels.Job, "step": &labels.Step, "task": &labels.Task,
		"rank": &labels.Rank, "node": &labels.Node, "session": &labels.Session,
	}
}

func (h *Hello) frame() protocol.Frame {
	fields := protocol.Fields{"pid": strconv.Itoa(h.PID)}
	for name, text := range h.texts() {
		fields[name] = *text
	}
	fields.AddPrefixed(settingPrefix, h.Settings)
	return protocol.Frame{Verb: "hello", Fields: fields}
}

// ParseHello reads a connection's first frame.
func ParseHello(frame protocol.Frame) (hello Hello, err error) {
	if frame.Verb != "hello" {
		return hello, protocol.ErrMalformed
	}
	for name, text := range hello.texts() {
		*text = frame.Fields[name]
	}
	hello.Settings = frame.Fields.Prefixed(settingPrefix)
	hello.PID, err = strconv.Atoi(frame.Fields["pid"])
	return hello, err
}
