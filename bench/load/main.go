// Load plays 256 adapters that each need the same entries. Run it under `jitonce run`, with their number.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/protocol"
)

const clients, entrySize = 256, 50_000

var code = make([]byte, entrySize)

type adapter struct {
	socket *os.File
	frames *protocol.Reader
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func attach() *adapter {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(err)
	ours, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
	defer theirs.Close()
	helper := exec.Command(os.Getenv(launch.BinaryVariable), "attach", protocol.Version)
	helper.Stdin = theirs
	check(helper.Run())
	a := &adapter{ours, protocol.NewReader(ours)}
	a.receive()
	return a
}

func (a *adapter) receive() protocol.Frame {
	for {
		frame, err := a.frames.Next()
		if check(err); frame.Verb != "wait" {
			return frame
		}
	}
}

// need returns how long the entry's bytes, or the duty to compile it, took to arrive.
func (a *adapter) need(kernel int, buffer []byte) time.Duration {
	began := time.Now()
	check(protocol.Write(a.socket, protocol.Frame{Verb: "get", Fields: protocol.Fields{"runtime": "load", "part:source": strconv.Itoa(kernel)}}))
	reply := a.receive()
	settle := protocol.Frame{Verb: "put", Fields: reply.Fields, Size: entrySize, Body: bytes.NewReader(code)}
	if reply.Verb == "hit" {
		_, err := io.ReadFull(reply.Body, buffer)
		check(err)
		settle = protocol.Frame{Verb: "loaded", Fields: reply.Fields}
	}
	took := time.Since(began)
	check(protocol.Write(a.socket, settle))
	a.receive()
	return took
}

func main() {
	entries, err := strconv.Atoi(os.Args[1])
	check(err)
	adapters := make([]*adapter, clients)
	for i := range adapters {
		adapters[i] = attach()
	}
	began := time.Now()
	var all sync.WaitGroup
	for _, a := range adapters {
		all.Go(func() {
			buffer := make([]byte, entrySize)
			for kernel := range entries {
				a.need(kernel, buffer)
			}
		})
	}
	all.Wait()
	seconds := time.Since(began).Seconds()

	lone, buffer := make([]time.Duration, entries), make([]byte, entrySize)
	for kernel := range lone {
		lone[kernel] = adapters[0].need(kernel, buffer)
	}
	slices.Sort(lone)
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{"seconds": seconds, "lone_hit_microseconds": lone[entries/2].Microseconds()}))
}
