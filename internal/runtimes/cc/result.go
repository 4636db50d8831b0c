package cc

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Equal compiles may name their outputs differently, so an entry holds these in place of the names.
const (
	outputMark = "\x00output\x00"
	ruleMark   = "jitonce-rule-target"
)

// A result is all that one successful compile read and wrote.
type result struct {
	inputs                          []input
	stdout, stderr, depfile, output []byte
}

func (r *result) encode() []byte {
	data := binary.AppendUvarint(make([]byte, 0, len(r.output)+1<<16), uint64(len(r.inputs)))
	add := func(field []byte) { data = append(binary.AppendUvarint(data, uint64(len(field))), field...) }
	for _, in := range r.inputs {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(in.kind)), uint64(in.source))
		add([]byte(in.path))
		add([]byte(in.state))
		add([]byte(in.stamp))
	}
	for _, field := range [][]byte{r.stdout, r.stderr, r.depfile, r.output} {
		add(field)
	}
	return data
}

func decode(data []byte) (*result, error) {
	var err error
	number := func() int {
		value, size := binary.Uvarint(data)
		if size <= 0 || value > 1<<30 {
			err = errors.New("the entry is malformed")
			return 0
		}
		data = data[size:]
		return int(value)
	}
	field := func() []byte {
		size := number()
		if size > len(data) {
			err, size = errors.New("the entry is cut short"), 0
		}
		value := data[:size]
		data = data[size:]
		return value
	}
	var r result
	for count := number(); count > 0 && err == nil; count-- {
		r.inputs = append(r.inputs, input{kind(number()), location{number(), string(field())}, string(field()), string(field())})
	}
	r.stdout, r.stderr, r.depfile, r.output = field(), field(), field(), field()
	return &r, err
}

// removeNames replaces the names of the output and the sources in a compiler's messages. restoreNames puts in those
// of the command that has the hit.
func (c *command) removeNames(text []byte, output string) []byte {
	text = bytes.ReplaceAll(text, []byte(output), []byte(outputMark))
	for i, s := range c.sources {
		if s.path != stdinName {
			text = replacePath(text, s.path+":", sourceMark(i)+":")
		}
	}
	return []byte(c.base.hideIn(string(text)))
}

func (c *command) restoreNames(text []byte) []byte {
	text = []byte(c.base.restore(string(text)))
	for i, s := range c.sources {
		text = bytes.ReplaceAll(text, []byte(sourceMark(i)), []byte(s.path))
	}
	return bytes.ReplaceAll(text, []byte(outputMark), []byte(c.output))
}

func sourceMark(index int) string { return "\x00source" + strings.Repeat("+", index) + "\x00" }

// replacePath replaces a path only where it starts a word, so that k.c is not replaced in work.c.
func replacePath(text []byte, path, mark string) []byte {
	pieces := bytes.Split(text, []byte(path))
	joined := bytes.Clone(pieces[0])
	for _, piece := range pieces[1:] {
		if len(joined) == 0 || bytes.HasSuffix(joined, []byte("\x1b[K")) || strings.IndexByte(" \n", joined[len(joined)-1]) >= 0 {
			joined = append(joined, mark...)
		} else {
			joined = append(joined, path...)
		}
		joined = append(joined, piece...)
	}
	return joined
}

// install writes the files as the compiler would have, but so that no reader sees half of one.
func (c *command) install(r *result) error {
	if c.depfile != "" {
		target := strings.NewReplacer(" ", `\ `, "#", `\#`, "$", "$$").Replace(c.output)
		if c.targets != nil {
			target = strings.Join(c.targets, " ")
		}
		rules := strings.Replace(c.base.restore(string(r.depfile)), ruleMark, target, 1)
		if err := replaceFile(c.depfile, []byte(rules), 0o666); err != nil {
			return err
		}
	}
	if c.links {
		return replaceFile(c.output, r.output, 0o777)
	}
	return replaceFile(c.output, r.output, 0o666)
}

func replaceFile(path string, data []byte, mode os.FileMode) error {
	directory, _ := filepath.Split(path)
	temporary := directory + ".jitonce-" + rand.Text()
	err := os.WriteFile(temporary, data, mode)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}
