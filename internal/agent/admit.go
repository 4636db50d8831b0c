package agent

import (
	"bytes"
	"io"
	"log"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/protocol"
)

// admit reads a connection's hello, and serves whatever follows. Entries are code, so only our own user is served.
// It calls greeted once the connection is down to one descriptor.
func (a *agent) admit(connection *net.UnixConn, greeted func()) {
	defer greeted()
	defer connection.Close()
	peer := peerOf(connection)
	if peer == nil || int(peer.Uid) != os.Geteuid() {
		return
	}
	_ = connection.SetReadDeadline(time.Now().Add(time.Minute))
	start, sent := receiveWithSocket(connection)
	if sent != nil {
		defer sent.Close()
	}
	frames := protocol.NewReader(io.MultiReader(bytes.NewReader(start), connection))
	hello, err := client.ReadHello(frames)
	if err != nil {
		return
	}
	_ = connection.SetReadDeadline(time.Time{})

	p := newProgram(hello)
	welcome := protocol.Frame{Verb: "ready", Fields: config.HidePasswords(hello.Settings)}
	if hello.Role == client.Announce {
		a.track(p)
		a.cache.RecordStart(p.Program)
		return
	}
	defer a.capacity.give()
	if refusal := a.capacity.take(); refusal != "" {
		log.Print(refusal)
		_ = protocol.Write(connection, protocol.Frame{Verb: "full", Fields: protocol.Fields{"text": refusal}})
		return
	}
	switch {
	case hello.Role == client.Direct && protocol.Write(connection, welcome) == nil:
		greeted()
		a.serve(p, connection, frames, hello.Warning)
	case hello.Role == client.HandOver && sent != nil && protocol.Write(connection, welcome) == nil:
		connection.Close() // `jitonce attach` has done its part.
		a.track(p)
		if greeted(); protocol.Write(sent, welcome) == nil {
			a.serve(p, sent, protocol.NewReader(sent), hello.Warning)
		}
	}
}

// peerOf returns the credentials of the process that connected, or nil.
func peerOf(connection *net.UnixConn) (peer *unix.Ucred) {
	if raw, err := connection.SyscallConn(); err == nil {
		_ = raw.Control(func(socket uintptr) {
			if found, err := unix.GetsockoptUcred(int(socket), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = found
			}
		})
	}
	return peer
}

// receiveWithSocket reads a connection's first bytes, and the socket that came with them, if any.
func receiveWithSocket(connection *net.UnixConn) ([]byte, *net.UnixConn) {
	data, control := make([]byte, 8), make([]byte, unix.CmsgSpace(4))
	size, controlSize, _, _, err := connection.ReadMsgUnix(data, control)
	if err != nil {
		return nil, nil
	}
	var sent *net.UnixConn
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			file := os.NewFile(uintptr(descriptor), "an adapter's socket")
			if sent == nil {
				socket, _ := net.FileConn(file)
				sent, _ = socket.(*net.UnixConn)
			}
			file.Close()
		}
	}
	return data[:size], sent
}
