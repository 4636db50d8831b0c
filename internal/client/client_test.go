package client

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/protocol"
)

func TestAHitForAnotherKeyIsNotUsed(t *testing.T) {
	key, other := entry.Key{Runtime: "test"}, entry.Key{Runtime: "other"}
	for check, wantHit := range map[string]bool{key.Digest().String(): true, other.Digest().String(): false, "": false} {
		var replies bytes.Buffer
		fields := protocol.Fields{"ticket": "1", "check": check}
		_ = protocol.Write(&replies, protocol.Frame{Verb: "hit", Fields: fields, Size: 4, Body: strings.NewReader("code")})
		requests, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		warned := false
		c := &Client{connection: requests, frames: protocol.NewReader(&replies), say: func(string) { warned = true }}
		if ticket := c.Get(key); ticket.Hit != wantHit || (ticket.Entry != nil) != wantHit || warned == wantHit {
			t.Errorf("with the check %q: %+v, warned: %v", check, ticket, warned)
		}
		c.Close()
	}
}
