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
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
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
	if binary, err := os.Executable(); err == nil {
		beside := File{"site", filepath.Join(binary, "../../etc/jitonce/config.toml")}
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
	// A file chooses the store, and so the code that runs. A site's administrator need not be root.
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	switch {
	case f.Kind == "project" && owner != os.Geteuid() && owner != 0:
		return nil, fmt.Errorf("somebody else (uid %d) owns it; make a copy of your own", owner)
	case info.Mode()&0o002 != 0:
		return nil, errors.New("anyone can write to it; run chmod o-w on it")
	case !info.Mode().IsRegular() || info.Size() > maxFileSize:
		return nil, errors.New("it is not a small text file")
	}
	return io.ReadAll(file)
}

func (v Values) readTOML(data []byte, path string) (warnings []string, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: this is not UTF-8 text; save it again as UTF-8", path)
	}
	var table map[string]any
	if err := toml.Unmarshal(data, &table); err != nil {
		var syntax *toml.DecodeError
		if errors.As(err, &syntax) {
			line, _ := syntax.Position()
			path = fmt.Sprintf("%s:%d", path, line)
		}
		return nil, fmt.Errorf(`%s: %s; write each setting once, as in max_size = "5G"`, path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	options := Options()
	var names []string
	for _, option := range options {
		names = append(names, option.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		index := slices.Index(names, strings.ReplaceAll(strings.ToLower(key), "-", "_"))
		if index < 0 {
			warnings = append(warnings, fmt.Sprintf("%s: ignoring the unknown key %q; %s", path, key, Suggest(key, names)))
			continue
		}
		text, err := options[index].fromTOML(table[key])
		if err != nil {
			return warnings, fmt.Errorf("%s: %s %w", path, key, err)
		}
		if err := v.Set(options[index], text, path, filepath.Dir(path)); err != nil {
			return warnings, err
		}
	}
	return warnings, nil
}

func (o Option) fromTOML(value any) (string, error) {
	var items []string
	switch value := value.(type) {
	case string, bool, int64, float64:
		return fmt.Sprint(value), nil
	case []any:
		for _, item := range value {
			text, isText := item.(string)
			if !isText {
				return "", errors.New("takes a list of texts in quotes")
			}
			items = append(items, text)
		}
	case map[string]any:
		if o.Name != "isolate" {
			return "", errors.New("takes a value, not a table")
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, fmt.Sprint(name, "=", value[name]))
		}
	}
	if o.Separator == "" {
		return "", errors.New("takes one value, in quotes")
	}
	return strings.Join(items, o.Separator), nil
}
