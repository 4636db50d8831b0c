package client

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/rundir"
	"github.com/jitonce/jitonce/internal/protocol"
)

// AnnounceRun tells the agent that this process is about to become a program, whose host.CommandName is given.
// It waits for no answer.
func AnnounceRun(values config.Values, runDir, command string) error {
	hello := NewHello(Announce, os.Getpid(), values, runDir)
	hello.Labels.Command = command
	connection, err := dial(hello)
	if err != nil {
		return err
	}
	return connection.Close()
}

// Attach hands the agent a socket whose other end is with an adapter in the parent process.
// If it cannot, it answers the adapter itself.
func Attach(socket *os.File, version string) {
	values := config.Defaults()
	err := values.ReadEnvironment()
	if version != protocol.Version {
		err = errors.New("jitonce was replaced by another version while this job ran")
	}
	if err == nil && values.Settings().Mode != config.Bypass {
		var connection *os.File
		hello := NewHello(HandOver, os.Getppid(), values, os.Getenv(rundir.Variable))
		if connection, _, err = greet(hello, int(socket.Fd())); err == nil {
			connection.Close()
			return
		}
	}
	if err != nil {
		fields := protocol.Fields{"cause": "agent", "text": noAgent(err)}
		_ = protocol.Write(socket, protocol.Frame{Verb: "warn", Fields: fields})
	}
	_ = protocol.Write(socket, protocol.Frame{Verb: "alone", Fields: config.HidePasswords(values.Texts())})
}

func noAgent(err error) string {
	return fmt.Sprintf("compiling without the cache: %v. Try `jitonce doctor`", err)
}

// greet dials until an agent has answered the hello. It tries again because an agent that is just exiting hangs up.
func greet(hello Hello, descriptors ...int) (connection *os.File, frames *protocol.Reader, err error) {
	for range 3 {
		if connection, err = dial(hello, descriptors...); err == nil {
			frames = protocol.NewReader(connection)
			var answer protocol.Frame
			if answer, err = frames.Next(); err == nil && answer.Verb == "ready" {
				return connection, frames, nil
			}
			if connection.Close(); err == nil { // The agent has no room, and says why.
				return nil, nil, errors.New(answer.Fields["text"])
			}
		}
		if errors.Is(err, syscall.EAGAIN) {
			return nil, nil, errors.New("the agent does not answer")
		}
	}
	return nil, nil, err
}
