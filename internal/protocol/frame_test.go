package protocol

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
)

func TestAnUnreadBodyIsPassedOver(t *testing.T) {
	var stream bytes.Buffer
	_ = Write(&stream, Frame{Verb: "put", Size: 4, Body: strings.NewReader("code")})
	_ = Write(&stream, Frame{Verb: "get", Fields: Fields{"name": "a\x00b", "": ""}})
	frames := NewReader(&stream)
	_, _ = frames.Next()
	if frame, err := frames.Next(); err != nil || frame.Verb != "get" || !maps.Equal(frame.Fields, Fields{"name": `a\0b`, "": ""}) {
		t.Fatal(frame, err)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"a huge head":         "\xff\xff\xff\xff\x00\x00\x00\x00",
		"a body past 1 GiB":   "\x02\x00\x00\x00\x01\x00\x00\x40a\x00",
		"a word with no end":  "\x01\x00\x00\x00\x00\x00\x00\x00a",
		"a name and no value": "\x04\x00\x00\x00\x00\x00\x00\x00a\x00b\x00",
	} {
		if _, err := NewReader(strings.NewReader(data)).Next(); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(append(Frame{Verb: "put", Fields: Fields{"ticket": "1"}, Size: 4}.Head(), "code"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := NewReader(bytes.NewReader(data)).Next()
		if err != nil {
			return
		}
		body, _ := io.ReadAll(frame.Body)
		again, err := NewReader(bytes.NewReader(frame.Head())).Next()
		if err != nil || again.Verb != frame.Verb || !maps.Equal(again.Fields, frame.Fields) || int64(len(body)) > frame.Size {
			t.Fatalf("%+v came back as %+v, %v", frame, again, err)
		}
	})
}
