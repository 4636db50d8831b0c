package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// An Option is one setting, under each of the names that users type.
type Option struct {
	Name    string // the key in TOML files, and the keyword in Python
	Flag    string
	Default string
	Help    string

	// Separator joins the items of a list; it is empty for a single value.
	Separator string
	Switch    bool

	isPath bool
	clean  cleaner
}

// A cleaner checks one value, or one item of a list, and returns its canonical spelling. Paths are relative to base.
type cleaner func(text, base string) (string, error)

// Variable is the option's name in the environment.
func (o Option) Variable() string { return Prefix + strings.ToUpper(o.Name) }

// Options lists every setting, in the order of the manual.
func Options() []Option {
	return []Option{
		{Name: "store", Flag: "store", isPath: true, clean: cleanStore, Help: "the shared store, a `directory` or an s3:// or valkey:// URL (default ~/.cache/jitonce/store)"},
		{Name: "read_stores", Flag: "read-store", Separator: ":", isPath: true, clean: cleanStore, Help: "a further store that is only read: a `directory` or a URL; may be repeated"},
		{Name: "group_store", Flag: "group-store", Default: "false", Switch: true, clean: cleanSwitch, Help: "share the store with its directory's group, whose members you trust"},
		{Name: "trust_store", Flag: "trust-store", Default: "false", Switch: true, clean: cleanSwitch, Help: "load from the stores whatever their owners and modes, which some mounts make up"},
		{Name: "local", Flag: "local", isPath: true, clean: cleanPath, Help: "a `directory` on the node for copies, sockets and private caches"},
		{Name: "mode", Flag: "mode", Default: "normal", clean: oneOf("normal", "readonly", "rank0", "recache", "nocache", "bypass"), Help: "the `mode`: normal, readonly, rank0, recache, nocache or bypass"},
		{Name: "runtimes", Flag: "runtimes", Separator: ",", clean: cleanRuntime, Help: "a `list`: -name leaves a runtime alone, +name handles one that was not detected"},
		{Name: "numba", Flag: "numba", Default: "all", clean: oneOf("marked", "all"), Help: "`which` Numba functions to cache: all, or only those marked with cache=True"},
		{Name: "salt", Flag: "salt", clean: cleanText, Help: "`text` mixed into every key"},
		{Name: "max_wait", Flag: "max-wait", Default: "10m", clean: cleanDuration, Help: "the longest `time` to wait for one peer's compile"},
		{Name: "ahead", Flag: "ahead", Default: "0", clean: cleanCount, Help: "after a miss, start this `number` of workers on each node to compile what the job needed before"},
		{Name: "max_size", Flag: "max-size", Default: "5G", clean: cleanSize, Help: "the `size` that the store keeps itself under"},
		{Name: "hang_after", Flag: "hang-after", Default: "30s", clean: cleanDuration, Help: "the `time` that a recognised deadlock must last"},
		{Name: "on_hang", Flag: "on-hang", Default: "report", clean: oneOf("report", "kill", "ignore"), Help: "the `action` on a deadlock: report, kill or ignore"},
		{Name: "isolate", Separator: ",", clean: cleanIsolation},
		{Name: "builders", Separator: ",", clean: cleanBuilder},
		{Name: "log", Flag: "verbose", Default: "false", Switch: true, clean: cleanSwitch, Help: "print a line for each hit, compile, wait and bypass"},
		{Name: "summary", Flag: "summary", Default: "false", Switch: true, clean: cleanSwitch, Help: "as a Python program ends, print one line on its compiles and hits"},
	}
}

// Find returns the option with a name, in any letter case and with - or _.
func Find(name string) (Option, error) {
	var names []string
	for _, option := range Options() {
		if option.Name == strings.ReplaceAll(strings.ToLower(name), "-", "_") {
			return option, nil
		}
		names = append(names, option.Name)
	}
	return Option{}, fmt.Errorf("unknown key %q; %s", name, Suggest(name, names))
}

func (o Option) canonical(text, base string) (string, error) {
	if o.Separator == "" {
		return o.clean(text, base)
	}
	items := o.split(text)
	if o.Name == "runtimes" {
		items = strings.Fields(strings.Join(items, " "))
	}
	for i, item := range items {
		var err error
		if items[i], err = o.clean(item, base); err != nil {
			return "", err
		}
		if err := o.checkItem(items[i]); err != nil {
			return "", err
		}
	}
	return strings.Join(items, o.Separator), nil
}

// checkItem refuses an item that would be read back from a list as something else.
func (o Option) checkItem(item string) error {
	if item == "" || slices.Equal(o.split(item), []string{item}) {
		return nil
	}
	if o.isPath {
		item = hidePassword(item)
	}
	return fmt.Errorf("%q cannot be in the list, since %q separates its items; use a name without one", item, o.Separator)
}

func cleanText(text, _ string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("take out the NUL character")
	}
	return text, nil
}

func cleanPath(text, base string) (string, error) {
	if storeurl.Is(text) {
		return "", errors.New("use a directory")
	}
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("HOME is not set, so spell the path out")
		}
		text = home + text[1:]
	} else if strings.HasPrefix(text, "~") {
		return "", errors.New("spell out another user's home directory")
	}
	if !filepath.IsAbs(text) {
		text = filepath.Join(base, text)
	}
	path, err := filepath.Abs(text)
	if err != nil {
		return "", fmt.Errorf("use an absolute path (%w)", err)
	}
	if strings.ContainsAny(path, "\r\n") {
		return "", errors.New("take out the line break")
	}
	return cleanText(path, base)
}

func oneOf(valid ...string) cleaner {
	return func(text, _ string) (string, error) {
		if word := squeeze(text); slices.Contains(valid, word) {
			return word, nil
		}
		last := len(valid) - 1
		return "", fmt.Errorf("use %s or %s", strings.Join(valid[:last], ", "), valid[last])
	}
}

func cleanSwitch(text, _ string) (string, error) {
	word, err := oneOf("1", "0", "true", "false", "on", "off", "yes", "no")(text, "")
	return strconv.FormatBool(slices.Contains([]string{"1", "true", "on", "yes"}, word)), err
}

func cleanDuration(text, _ string) (string, error) {
	duration, err := ParseDuration(text)
	return formatDuration(duration), err
}

func cleanSize(text, _ string) (string, error) {
	size, err := ParseSize(text)
	return formatSize(size), err
}

func cleanCount(text, _ string) (string, error) {
	count, err := strconv.ParseUint(squeeze(text), 10, 16)
	if err != nil {
		return "", errors.New("use a whole number such as 4, or 0 for none")
	}
	return strconv.FormatUint(count, 10), nil
}

func cleanRuntime(text, _ string) (string, error) {
	word := squeeze(text)
	if len(word) < 2 || (word[0] != '+' && word[0] != '-') {
		return "", errors.New("put + or - before each runtime's name, as in -pocl,+jax")
	}
	return cleanText(word, "")
}

func cleanIsolation(text, _ string) (string, error) {
	name, variable, _ := strings.Cut(text, "=")
	name, variable = squeeze(name), strings.TrimSpace(variable)
	if !IsIdentifier(strings.ReplaceAll(name, "-", "_")) || !IsIdentifier(variable) {
		return "", errors.New(`name a runtime and its cache variable, as in mytool = "MYTOOL_CACHE_DIR"`)
	}
	return name + "=" + variable, nil
}

func cleanBuilder(text, _ string) (string, error) {
	key, variable, _ := strings.Cut(text, "=")
	name, role, _ := strings.Cut(squeeze(key), ".")
	variable = strings.TrimSpace(variable)
	if !IsIdentifier(strings.ReplaceAll(name, "-", "_")) || !slices.Contains([]string{"directory", "cc", "cxx"}, role) || !IsIdentifier(variable) {
		return "", errors.New(`name a tool and its variable for directory, cc or cxx, as in mytool.directory = "MYTOOL_CACHE_DIR"`)
	}
	return name + "." + role + "=" + variable, nil
}

// IsIdentifier reports whether a shell accepts word as the name of a variable.
func IsIdentifier(word string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return word != "" && strings.Contains(letters, word[:1]) && strings.Trim(word, letters+"0123456789") == ""
}
