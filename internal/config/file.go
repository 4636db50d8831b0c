package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/jitonce/jitonce/internal/node/host"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

const maxFileSize = 1 << 20

// A File is a place for settings. It need not exist.
type File struct {
	Kind string // site, user or project
	Path string
}

// Files lists the configuration files, weakest first.
func Files() []File {
	files := []File{{"site", "/etc/jitonce/config.toml"}}
	if prefix := host.Prefix(); prefix != "" {
		beside := File{"site", filepath.Join(prefix, "etc/jitonce/config.toml")}
		if beside != files[0] {
			files = append(files, beside)
		}
	}
	if dir := userDirectory("XDG_CONFIG_HOME", ".config"); dir != "" {
		files = append(files, File{"user", filepath.Join(dir, "config.toml")})
	}
	for dir, _ := syscall.Getwd(); dir != ""; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "jitonce.toml")
		if _, err := os.Stat(path); err == nil {
			return append(files, File{"project", path})
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return files
}

func (v Values) readFile(file File) (warnings []string, err error) {
	data, err := file.read()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		if _, statErr := os.Lstat(file.Path); statErr != nil {
			return nil, nil // its directory is closed to us, so there may be no such file
		}
		return []string{fmt.Sprintf("ignoring %s: %v", file.Path, err)}, nil
	}
	return v.readTOML(data, file.Path)
}

func (f File) read() ([]byte, error) {
	file, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// A file chooses the store, and so the code that runs. A project's file may be found in a directory such as /tmp,
	// so it must be the user's or root's. A site's file may have any owner, since its administrator need not be root.
	link, err := os.Lstat(f.Path)
	if err != nil {
		return nil, err
	}
	for _, owned := range []fs.FileInfo{link, info} {
		if owner := int(owned.Sys().(*syscall.Stat_t).Uid); f.Kind == "project" && !f.isOurs(owner) {
			return nil, fmt.Errorf("somebody else (uid %d) owns it; make a copy of your own", owner)
		}
	}
	switch {
	case info.Mode()&0o002 != 0:
		return nil, errors.New("anyone can write to it; run chmod o-w on it")
	case !info.Mode().IsRegular() || info.Size() > maxFileSize:
		return nil, errors.New("it is not a small text file")
	}
	return io.ReadAll(file)
}

// isOurs knows that an NFS server which squashes users gives their files to nobody. The test for that writes beside
// the file, so it is not made for other owners.
func (f File) isOurs(owner int) bool {
	const nobody = 65534
	return owner == os.Geteuid() || owner == 0 || (owner == nobody && host.IsOurs(nobody, filepath.Dir(f.Path)))
}

func (v Values) readTOML(data []byte, path string) (warnings []string, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: this is not UTF-8 text; save it again as UTF-8", path)
	}
	var table map[string]any
	if err := toml.Unmarshal(data, &table); err != nil {
		return nil, syntaxError(err, data, path)
	}
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		option, err := Find(key)
		if _, isTable := table[key].(map[string]any); err != nil && isTable {
			warnings = append(warnings, fmt.Sprintf("%s: ignoring the table [%s]; settings go at the top, before any table", path, key))
			continue
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: ignoring the %v", fileAndLine(key, data, path), err))
			continue
		}
		if other, twice := seen[option.Name]; twice {
			return warnings, fmt.Errorf("%s: %s and %s are the same setting; keep one", fileAndLine(key, data, path), other, key)
		}
		seen[option.Name] = key
		text, err := option.fromTOML(table[key])
		if errors.As(err, new(unsetVariable)) { // a site's file must not fail the jobs of users who lack that variable
			warnings = append(warnings, fmt.Sprintf("%s: ignoring %s, since %v", fileAndLine(key, data, path), key, err))
			continue
		}
		if err != nil {
			return warnings, fmt.Errorf("%s: %s: %w", fileAndLine(key, data, path), key, err)
		}
		if err := v.Set(option, text, path, filepath.Dir(path)); err != nil {
			return warnings, fmt.Errorf("%s%s", fileAndLine(key, data, path), strings.TrimPrefix(err.Error(), path))
		}
	}
	return warnings, nil
}

func syntaxError(err error, data []byte, path string) error {
	hint := `write each setting once, as in max_size = "5G"`
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		number, _ := syntax.Position()
		path = fmt.Sprintf("%s:%d", path, number)
		if lines := strings.Split(string(data), "\n"); number <= len(lines) && strings.ContainsAny(lines[max(number, 1)-1], "\u00a0\u200b“”‘’") {
			hint = "the line has curly quotes or a special space, as text from a web page does; type it again"
		}
	}
	return fmt.Errorf("%s: %s; %s", path, strings.TrimPrefix(err.Error(), "toml: "), hint)
}

// fileAndLine adds to a file's path the line that sets a key.
func fileAndLine(key string, data []byte, path string) string {
	for i, line := range strings.Split(string(data), "\n") {
		if name, _, found := strings.Cut(line, "="); found && strings.Trim(name, " \t\"'") == key {
			return fmt.Sprintf("%s:%d", path, i+1)
		}
	}
	return path
}

func (o Option) fromTOML(value any) (string, error) {
	var items []string
	switch value := value.(type) {
	case string:
		return o.expand(value)
	case bool, int64:
		return fmt.Sprint(value), nil
	case float64:
		if o.Name == "salt" { // 1.10 and 1.1 would be one salt
			return "", errors.New("put it in quotes")
		}
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case []any:
		for _, item := range value {
			text, isText := item.(string)
			if !isText {
				return "", errors.New("put each item of the list in quotes")
			}
			text, err := o.expand(text)
			if err == nil && o.isPath && storeurl.Is(text) { // its canonical spelling escapes the password's colons
				text, err = o.clean(text, "")
			}
			if err == nil && o.isPath && o.Separator != "" {
				err = o.checkItem(text)
			}
			if err != nil {
				return "", err
			}
			items = append(items, text)
		}
	case map[string]any:
		if o.Name != "isolate" && o.Name != "builders" {
			return "", errors.New("give it a value, not a table")
		}
		items = flatten("", value)
	default: // a date or a time
		return "", errors.New("put it in quotes")
	}
	if o.Separator == "" {
		return "", errors.New("give it one value, not a list")
	}
	return strings.Join(items, o.Separator), nil
}

// flatten spells a table as key=value items, with dots between the keys of nested tables.
func flatten(prefix string, table map[string]any) (items []string) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if inner, isTable := table[name].(map[string]any); isTable {
			items = append(items, flatten(prefix+name+".", inner)...)
		} else {
			items = append(items, fmt.Sprint(prefix, name, "=", table[name]))
		}
	}
	return items
}

type unsetVariable string

func (name unsetVariable) Error() string {
	return string(name) + " is not set; write $$ for a dollar sign"
}

// expand does for a path in a file what the shell does for one in a flag or a variable.
func (o Option) expand(text string) (expanded string, err error) {
	if !o.isPath {
		return text, nil
	}
	expanded = os.Expand(text, func(name string) string {
		value := os.Getenv(name)
		if name == "$" {
			return "$"
		}
		if value == "" && strings.Contains(text, "://") && !strings.Contains(text, "${"+name+"}") {
			err = unsetVariable("a variable in its URL") // what follows the dollar sign may be the rest of a password
		} else if value == "" {
			err = unsetVariable("$" + name)
		}
		return value
	})
	return expanded, err
}
