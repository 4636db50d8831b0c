package cc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jitonce/jitonce/internal/launch"
)

// Wrap puts `jitonce cc` in front of the compiler that a variable names, or of usual if it is unset.
//
// The variable becomes the path of a script, since many tools take it for one word. A link could not say which compiler
// is meant, nor hold its flags. The script has the compiler's name, from which some tools guess its kind.
func Wrap(s *launch.Setup, variable, usual string) error {
	command := cmp.Or(strings.TrimSpace(s.Env.Get(variable)), usual)
	if variable == "" || launch.IsScript(command) {
		return nil
	}
	words := strings.Fields(command)
	if _, err := os.Stat(command); err == nil { // a path, perhaps with spaces
		words = []string{command}
	}
	if len(words) > 2 && filepath.Base(words[0]) == "jitonce" && words[1] == "cc" {
		words = words[2:]
	}
	// A queued job may outlive this installation of jitonce.
	text := fmt.Sprintf("#!/bin/sh\n[ -x %[1]s ] && exec %[1]s cc -- %[2]s \"$@\"\nexec %[2]s \"$@\"\n", quote(s.Binary), quote(words...))
	path, err := s.Script(filepath.Base(words[0]), text)
	if err != nil {
		return fmt.Errorf("cannot wrap the compiler in %s (%w), so its compiles are not shared; set XDG_CACHE_HOME to a writable directory",
			variable, err)
	}
	s.Env.Set(variable, path)
	return nil
}

func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
