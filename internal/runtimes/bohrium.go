package runtimes

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
)

const (
	bohriumCommand = "BH_OPENMP_COMPILER_CMD"
	// bohriumGuess repeats a command that came from a configuration file: a pip install picks another file at import.
	bohriumGuess = config.InternalPrefix + "BOHRIUM"
)

func init() {
	register(Runtime{
		Name:          "bohrium",
		Gets:          Once,
		Distributions: []string{"bohrium-api"},
		Hooks:         map[string]string{"bohrium_api": "bohrium"},
		Prepare: func(s *Setup) error {
			text, found := readBohriumConfig(s.Env.Get, s.prefixes())
			if !found && s.Env.Get(bohriumCommand) == "" && !s.Settings.AsksFor("bohrium") {
				return nil
			}
			variables, err := bohriumVariables(s.Env.Get, text, s.Binary, s.Private("bohrium"))
			for _, name := range slices.Sorted(maps.Keys(variables)) {
				s.Env.Set(name, variables[name])
			}
			return err
		},
	})
}

// BohriumVariables returns the settings for a process with this environment that is about to start Bohrium.
// They are of use even if there is an error.
func BohriumVariables(getenv func(string) string, binary, directory string) (map[string]string, error) {
	text, _ := readBohriumConfig(getenv, nil)
	return bohriumVariables(getenv, text, binary, directory)
}

func bohriumVariables(getenv func(string) string, configText, binary, directory string) (map[string]string, error) {
	variables := map[string]string{}
	for _, engine := range []string{"BH_OPENMP", "BH_OPENCL", "BH_CUDA"} {
		variables[engine+"_CACHE_DIR"] = "NONE"
		variables[engine+"_CACHE_READONLY"] = "true"
		variables[engine+"_TMP_DIR"] = directory
	}
	if strings.ContainsAny(binary, " \t") {
		return variables, errors.New("the compiles of Bohrium are not shared, since it splits jitonce's path at a space; install jitonce elsewhere")
	}
	wrapper, command := binary+" cc ", getenv(bohriumCommand)
	if command == "" || command == getenv(bohriumGuess) {
		if command = iniValue(configText, "openmp", "compiler_cmd"); command == "" {
			return variables, nil
		}
		variables[bohriumGuess] = wrapper + command
	}
	variables[bohriumCommand] = wrapper + strings.TrimPrefix(command, wrapper)
	return variables, nil
}

// readBohriumConfig searches in Bohrium's own order.
func readBohriumConfig(getenv func(string) string, prefixes []string) (text string, found bool) {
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
