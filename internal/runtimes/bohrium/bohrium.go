// Package bohrium shares the compiles of Bohrium, an array library that generates C and calls a compiler.
//
// It turns Bohrium's own caches off, and puts `jitonce cc` in front of the compiler that Bohrium is configured with.
package bohrium

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/agent"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/protocol"
)

const (
	commandVariable = "BH_OPENMP_COMPILER_CMD"
	// guessVariable repeats the command if it came from a configuration file, and so was not the user's own choice.
	// A Bohrium from pip picks another file when it is imported, and the command is then read again.
	guessVariable = config.InternalPrefix + "BOHRIUM"
)

// Prepare sets Bohrium's variables, if it finds Bohrium configured.
func Prepare(s *launch.Setup) error {
	text, found := readConfig(s.Env.Get, s.Prefixes())
	if !found && s.Env.Get(commandVariable) == "" && !s.Settings.AsksFor("bohrium") {
		return nil
	}
	variables, err := variablesFor(s.Env.Get, text, s.Binary, s.Private("bohrium"))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if variables[name] != "" { // Without a scratch directory, Bohrium keeps its own temporary one.
			s.Env.Set(name, variables[name])
		}
	}
	return err
}

// Verbs has `bohrium`, which takes the variables of a process that has just imported it, and returns those to set.
func Verbs(c *agent.Conn) map[string]agent.Handler {
	configure := func(_ context.Context, request protocol.Frame) (protocol.Frame, error) {
		binary, _ := os.Executable()
		getenv := func(name string) string { return request.Fields[name] }
		text, _ := readConfig(getenv, nil)
		variables, err := variablesFor(getenv, text, binary, filepath.Join(c.Program.RunDir, "bohrium"))
		if err != nil {
			c.Cache.Warn("bohrium", err.Error())
		}
		return agent.OK(variables), nil
	}
	return map[string]agent.Handler{"bohrium": configure}
}

// variablesFor returns the variables to set. Those that turn the caches off are returned even with an error.
func variablesFor(getenv func(string) string, configText, binary, directory string) (map[string]string, error) {
	variables := map[string]string{}
	for _, engine := range []string{"BH_OPENMP", "BH_OPENCL", "BH_CUDA"} {
		variables[engine+"_CACHE_DIR"] = "NONE"
		variables[engine+"_CACHE_READONLY"] = "true"
		variables[engine+"_TMP_DIR"] = directory
	}
	if strings.ContainsAny(binary, " \t") {
		return variables, errors.New("the compiles of Bohrium are not shared, since it splits jitonce's path at a space; " +
			"install jitonce elsewhere")
	}
	wrapper, command := binary+" cc ", getenv(commandVariable)
	if command == "" || command == getenv(guessVariable) {
		if command = iniValue(configText, "openmp", "compiler_cmd"); command == "" {
			return variables, nil
		}
		variables[guessVariable] = wrapper + command
	}
	variables[commandVariable] = wrapper + strings.TrimPrefix(command, wrapper)
	return variables, nil
}

// readConfig returns the first configuration file, in the order in which Bohrium searches.
func readConfig(getenv func(string) string, prefixes []string) (text string, found bool) {
	paths := []string{getenv("BH_CONFIG"), getenv("HOME") + "/.bohrium/config.ini"}
	for _, prefix := range append(prefixes, "/usr/local", "/usr", "") {
		paths = append(paths, prefix+"/etc/bohrium/config.ini")
	}
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			return string(data), true
		}
	}
	return "", false
}

func iniValue(text, section, option string) string {
	inSection := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		name, value, _ := strings.Cut(line, "=")
		if strings.HasPrefix(line, "[") {
			inSection = strings.TrimSpace(strings.Trim(line, "[]")) == section
		} else if value = strings.TrimSpace(value); inSection && strings.TrimSpace(name) == option {
			if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && strings.ContainsAny(value[len(value)-1:], `"'`) {
				return value[1 : len(value)-1]
			}
			return value
		}
	}
	return ""
}
