// Package cc runs a C or C++ compiler so that equal compiles happen once.
//
// A key covers what the command line shows (command.go). Other inputs, such as headers, are only revealed by a compile,
// so a miss also runs the preprocessor (build.go), and lists them in the entry (headers.go, toolchain.go). A hit checks
// that list (input.go). If an input differs, the differences are added to the key, which leads to another entry.
// Neither keys nor entries name the directory of a build that is private or temporary (base.go).
package cc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/client"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/ui"
)

// Runtime is the name in keys and in JITONCE_RUNTIMES.
const Runtime = "cc"

const (
	statusCannotRun = 126
	// rules is in every key. Raise it when entries that were recorded before a fix could give a stale hit.
	rules = "4"
	// maxExtensions bounds how often a key is extended by the inputs that differ, and so how many entries are read.
	maxExtensions = 16
)

// Run compiles through the cache and returns the compiler's exit status.
// If handled is false, nothing has been read or written, and the caller should become the compiler.
// Any of bases may serve as the compile's base directory.
func Run(argv, bases []string, values config.Values) (status int, handled bool) {
	c, err := parse(argv)
	if err == nil {
		err = c.checkFiles()
	}
	if err != nil {
		if len(c.sources) > 0 { // not a query such as --version
			agent := client.Connect(values, ui.Say)
			defer agent.Close()
			agent.Bypass(Runtime, filepath.Base(c.sources[0].path), err.Error())
		}
		return 0, false
	}
	c.chooseBase(slices.Concat(bases, filepath.SplitList(os.Getenv(BaseVariable))))
	b := &build{command: c, local: values["local"].Text}
	if c.readsStdin() {
		if b.stdin, err = io.ReadAll(os.Stdin); err != nil {
			return 0, false
		}
	}
	agent := client.Connect(values, ui.Say)
	defer agent.Close()
	if status, handled = b.throughCache(agent); handled || !c.readsStdin() {
		return status, handled
	}
	return b.runUncached(argv), true
}

// checkFiles refuses devices, pipes and links, which cannot be read twice or replaced.
func (c *command) checkFiles() error {
	for _, path := range []string{c.output, c.depfile} {
		if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file", path)
		}
	}
	output, _ := os.Stat(c.output)
	for _, path := range c.inputFiles() {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || os.SameFile(info, output) || startsWithAny(path, "/dev/std", "/dev/fd/", "/proc/") {
			return fmt.Errorf("%s is not a plain input", path)
		}
	}
	if lookPath(c.compiler) == "" {
		return fmt.Errorf("there is no compiler %s", c.compiler)
	}
	return nil
}

func (c *command) inputFiles() (paths []string) {
	for _, s := range c.sources {
		if s.path != stdinName {
			paths = append(paths, s.path)
		}
	}
	return append(paths, c.objects...)
}

func (b *build) key() entry.Key {
	compiler, _ := filepath.Abs(lookPath(b.compiler))
	key := entry.Key{Runtime: Runtime, Name: filepath.Base(b.output), Parts: map[string]string{
		"compiler": compiler, "flags": fmt.Sprintf("%q", b.keyWords), "source": b.digestSources(), "rules": rules,
	}}
	if len(b.sources) > 0 && !b.readsStdin() {
		key.Name = filepath.Base(b.sources[0].path)
	}
	if b.showsInDebugInfo() {
		directory, _ := os.Getwd()
		key.Parts["directory"] = strings.Replace(b.base.hide(directory), baseMark, ".", 1)
	}
	if b.base.isNamed {
		key.Parts["base directory"] = "named"
	} else if b.base.path != "" {
		key.Parts["base directory"] = "temporary"
	}
	for name, value := range compileVariables() {
		key.Parts["$"+name] = value
	}
	return key
}

func compileVariables() map[string]string {
	variables := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); affectsCompiles(name) {
			variables[name] = value
		}
	}
	return variables
}

func (b *build) digestSources() string {
	var digests []string
	if b.readsStdin() {
		digests = append(digests, digest(b.stdin))
	}
	for _, path := range b.inputFiles() {
		data, _ := os.ReadFile(path) // if that fails, so does the compile
		digests = append(digests, digest(data))
	}
	return strings.Join(digests, " ")
}

func (b *build) throughCache(agent *client.Client) (status int, handled bool) {
	key := b.key()
	for level := range maxExtensions {
		ticket := agent.Get(key)
		r := decodeHit(ticket)
		if r == nil {
			return b.compileFor(ticket, key)
		}
		differences := b.differences(r.inputs)
		if differences == "" {
			if b.install(r) != nil { // the compiler will meet the same error, and report it
				ticket.Skip()
				return 0, false
			}
			ticket.Loaded()
			b.replay(r)
			return 0, true
		}
		ticket.Skip()
		key.Parts = maps.Clone(key.Parts)
		key.Parts[fmt.Sprint("changed files ", level+1)] = differences
	}
	agent.Bypass(Runtime, key.Name, "its headers have changed in too many ways")
	return 0, false
}

// decodeHit rejects entries until one decodes. It returns nil if the ticket then says to compile.
func decodeHit(ticket *client.Ticket) *result {
	for ticket.Hit {
		r, err := decode(ticket.Entry)
		if err == nil {
			return r
		}
		ticket.Reject(err.Error())
	}
	return nil
}

func (b *build) compileFor(ticket *client.Ticket, key entry.Key) (status int, handled bool) {
	if !ticket.Wanted {
		ticket.AbandonAtExit("nothing is stored")
		return 0, false
	}
	b.children = newChildren()
	defer b.children.close()
	release, err := b.makeScratch()
	if err != nil {
		ticket.AbandonAtExit(err.Error())
		return 0, false
	}
	defer release()

	r, status, unstorable := b.run()
	if unstorable == nil && b.digestSources() != key.Parts["source"] {
		unstorable = errors.New("its source changed during the compile")
	}
	switch {
	case unstorable == nil:
		ticket.Put(r.encode(), nil)
	case b.children.interrupted(): // the ticket is left unsettled, so that a waiter takes over
	case errors.As(unstorable, new(hiddenInput)):
		ticket.Refuse(unstorable.Error())
	default:
		ticket.Abandon(unstorable.Error())
	}
	if b.children.interrupted() {
		return b.children.status(nil), true
	}
	if r == nil || status == 0 && b.install(r) != nil {
		return 0, false
	}
	b.replay(r)
	return status, true
}

func (c *command) replay(r *result) {
	_, _ = os.Stdout.Write(r.stdout)
	_, _ = os.Stderr.Write(c.restoreNames(r.stderr))
}

// runUncached runs the command as it was given, on the source that was already read from stdin.
func (b *build) runUncached(argv []string) int {
	process := exec.Command(argv[0], argv[1:]...)
	process.Stdin, process.Stdout, process.Stderr = bytes.NewReader(b.stdin), os.Stdout, os.Stderr
	running := newChildren()
	defer running.close()
	return running.status(running.run(process))
}
