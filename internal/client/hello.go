// Package client reaches this node's agent, starting one if none answers.
package client

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/host"
	"github.com/jitonce/jitonce/internal/private"
	"github.com/jitonce/jitonce/internal/wire"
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
	Join     Role = "join"     // the same, from an adapter that took its hello from an announcement
)

// A Hello opens every connection. Only an agent of the same build reads it.
type Hello struct {
	Role      Role
	PID       int
	Labels    host.Labels
	RunDir    string
	Only      string
	Variables string            // from DigestVariables, in an announcement
	Warning   string            // about the scratch directory
	Settings  map[string]string `json:"-"` // not in JSON, which would mangle a path that is not UTF-8

	scratch string
}

// NewHello describes process pid, which has this process's environment and belongs to the run at runDir, if any.
func NewHello(role Role, pid int, values config.Values, runDir string) Hello {
	scratch := host.FindScratch(values["local"].Text)
	runDir = cmp.Or(runDir, private.NewRun(scratch.Path))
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

// DigestVariables covers those of an environment's pairs that shape a hello, or the choice of an agent.
func DigestVariables(environment []string) string {
	read := slices.Concat(host.Variables(), config.DirectoryVariables)
	pairs := slices.DeleteFunc(slices.Clone(environment), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !strings.HasPrefix(name, config.Prefix) && !slices.Contains(read, name)
	})
	slices.Sort(pairs)
	return strconv.FormatUint(xxhash.Sum64String(strings.Join(pairs, "\x00")), 16)
}

const settingPrefix = "setting:"

func (h Hello) frame() wire.Frame {
	text, _ := json.Marshal(h)
	fields := wire.Fields{"hello": string(text)}
	fields.AddPrefixed(settingPrefix, h.Settings)
	return wire.Frame{Verb: "hello", Fields: fields}
}

// ParseHello reads a connection's first frame.
func ParseHello(frame wire.Frame) (Hello, error) {
	hello := Hello{Settings: frame.Fields.Prefixed(settingPrefix)}
	if frame.Verb != "hello" {
		return hello, wire.ErrMalformed
	}
	return hello, json.Unmarshal([]byte(frame.Fields["hello"]), &hello)
}
