// Package config resolves settings: flags over the environment over TOML files over defaults.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// Prefix starts all of jitonce's variables.
const Prefix = "JITONCE_"

// InternalPrefix starts the variables that jitonce's own parts pass to each other. They may change in any release.
const InternalPrefix = Prefix + "INTERNAL_"

// CommandVariable names what `jitonce run` started, for the journals of all its descendants.
const CommandVariable = InternalPrefix + "COMMAND"

// SourceDefault is the source of a value that nobody set.
const SourceDefault = "default"

// A Value is a setting's checked text, and where it came from.
type Value struct {
	Text   string `json:"value"` // with any password hidden
	Source string `json:"source"`

	whole string
}

// WithPassword is the text to pass on to another process, in a variable or through a socket.
func (v Value) WithPassword() string { return cmp.Or(v.whole, v.Text) }

// Values holds a Value for each Option, by name.
type Values map[string]Value

// Defaults returns the built-in values. The store is empty if the user has no cache directory.
func Defaults() Values {
	values := Values{}
	for _, option := range Options() {
		values[option.Name] = Value{Text: option.Default, Source: SourceDefault}
	}
	if home := CacheHome(); home != "" {
		values["store"] = Value{Text: filepath.Join(home, "store"), Source: SourceDefault}
	}
	return values
}

// CacheHome is jitonce's directory in the user's cache, or empty if there is none.
func CacheHome() string {
	return userDirectory("XDG_CACHE_HOME", ".cache")
}

func userDirectory(variable, inHome string) string {
	if root := os.Getenv(variable); filepath.IsAbs(root) {
		return filepath.Join(root, "jitonce")
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, inHome, "jitonce")
	}
	return ""
}

// Load reads the files and then the environment. What it ignores, it describes in warnings.
func Load() (values Values, warnings []string, err error) {
	values = Defaults()
	for _, file := range Files() {
		ignored, err := values.readFile(file)
		warnings = append(warnings, ignored...)
		if err != nil {
			return nil, warnings, err
		}
	}
	return values, append(warnings, unknownVariables()...), values.ReadEnvironment()
}

// ReadEnvironment sets each option whose variable is not empty.
func (v Values) ReadEnvironment() error {
	for _, option := range Options() {
		if text := os.Getenv(option.Variable()); strings.TrimRight(text, "\r\n") != "" {
			if err := v.Set(option, text, option.Variable(), ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// Set checks text and makes it the option's value; empty text restores the default.
// Relative paths start at base, or at the working directory.
func (v Values) Set(option Option, text, source, base string) error {
	// A job script with Windows line ends leaves a carriage return at the end of every value.
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		v[option.Name] = Defaults()[option.Name]
		return nil
	}
	clean, err := option.canonical(text, base)
	if err != nil && option.isPath && (strings.Contains(text, "://") || storeurl.IsMistyped(text)) { // it may hold a password
		return fmt.Errorf("%s: the URL is not a valid %s: %w", source, option.Name, err)
	} else if err != nil {
		return fmt.Errorf("%s: %q is not a valid %s: %w", source, text, option.Name, err)
	}
	value := Value{Text: option.shown(clean), Source: source}
	if value.Text != clean {
		value.whole = clean
	}
	v[option.Name] = value
	return nil
}

// Texts returns the values without their sources, as Parse takes them. They include passwords.
func (v Values) Texts() map[string]string {
	texts := make(map[string]string, len(v))
	for name, value := range v {
		texts[name] = value.WithPassword()
	}
	return texts
}

// Settings returns the values in their own types.
func (v Values) Settings() Settings { return Parse(v.Texts()) }

func unknownVariables() (warnings []string) {
	var known []string
	for _, option := range Options() {
		known = append(known, option.Variable())
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, Prefix) && !strings.HasPrefix(name, InternalPrefix) && !slices.Contains(known, name) {
			warnings = append(warnings, fmt.Sprintf("ignoring the unknown variable %s; %s", name, Suggest(name, known)))
		}
	}
	return warnings
}
