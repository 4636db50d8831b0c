package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// project makes a home and a working directory with these files, and hides the machine's own settings.
func project(t *testing.T, userFile, projectFile string) (home, dir string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "JITONCE_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	home = t.TempDir()
	dir = filepath.Join(home, "my projét")
	t.Setenv("HOME", home)
	for path, text := range map[string]string{".config/jitonce/config.toml": userFile, "my projét/jitonce.toml": projectFile, "my projét/src/x": ""} {
		path = filepath.Join(home, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(dir, "src"))
	return home, dir
}

func load(t *testing.T) Values {
	t.Helper()
	values, warnings, err := Load()
	if err != nil || len(warnings) > 0 {
		t.Fatalf("error %v, warnings %q", err, warnings)
	}
	return values
}

func TestAFileOfFormat1IsReadWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.toml")
	if err != nil {
		t.Fatal(err)
	}
	project(t, "", string(text))
	want := Settings{
		Store: "/scratch/jitonce", ReadStores: []string{"/opt/site/jitonce", "/opt/project/jitonce"}, GroupStore: true,
		Local: "/local/jitonce", Mode: Rank0, Runtimes: []string{"-cuda", "+pocl"}, Numba: "all", Salt: "trial 2",
		MaxWait: 90 * time.Minute, MaxSize: 20 << 30, HangAfter: 90 * time.Second, OnHang: "kill",
		Isolate: map[string]string{"mytool": "MYTOOL_CACHE_DIR"}, Log: true,
	}
	if got := load(t).Settings(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestStrongerSourcesWin(t *testing.T) {
	home, dir := project(t, "salt = 'user'\nmode = 'rank0'\nnumba = 'all'", "salt = 'project'\nmode = 'readonly'\nstore = 'cache'")
	t.Setenv("JITONCE_SALT", "variable")
	values := load(t)
	for name, want := range map[string]Value{
		"salt":     {Text: "variable", Source: "JITONCE_SALT"},
		"mode":     {Text: "readonly", Source: dir + "/jitonce.toml"},
		"store":    {Text: dir + "/cache", Source: dir + "/jitonce.toml"},
		"numba":    {Text: "all", Source: home + "/.config/jitonce/config.toml"},
		"max_size": {Text: "5G", Source: SourceDefault},
	} {
		if values[name] != want {
			t.Errorf("%s is %v, want %v", name, values[name], want)
		}
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	const clean = "store = '~/a é'\nmax_size = '5G'\nmax_wait = '90m'\nmode = 'readonly'\nlog = true\nruntimes = '-pocl,+jax'\n"
	for name, typed := range map[string]string{
		"windows":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"spelling": "STORE = '~/a é/'\nMax-Size = '5 GiB'\nmax_wait = '1H 30M'\nmode = 'ReadOnly'\nlog = 'Yes'\nruntimes = ['-PoCL', '+JAX']",
		"numbers":  "store = '${HOME}/a é'\nmax_size = 5.36870912e9\nmax_wait = 5_400\nmode = ' readonly '\nlog = 1\nruntimes = '-pocl, +jax'",
	} {
		t.Run(name, func(t *testing.T) {
			_, dir := project(t, "", clean)
			want := load(t)
			if err := os.WriteFile(dir+"/jitonce.toml", []byte(typed), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := load(t); !maps.Equal(got, want) {
				t.Errorf("got %v\nwant %v", got, want)
			}
		})
	}
}

func TestVariablesFromAScriptWithWindowsLineEnds(t *testing.T) {
	project(t, "", "store = '/from/file'")
	t.Setenv("JITONCE_SALT", "v2\r")
	t.Setenv("JITONCE_STORE", "\r")
	if settings := load(t).Settings(); settings.Salt != "v2" || settings.Store != "/from/file" {
		t.Errorf("got %+v", settings)
	}
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"max_size = 5G":                    "jitonce.toml:2: ",
		"max_size = 'lots'":                "jitonce.toml:2: \"lots\" is not a valid max_size: use a size",
		"max_size = '1 5G'":                "use a size",
		"max_size = “5G”":                  "curly quotes",
		"max_size = -1":                    "use a size",
		"mode = 'fast'":                    "use normal, readonly",
		"mode = ['normal']":                "jitonce.toml:2: mode: give it one value",
		"salt = 2024-01-02":                "put it in quotes",
		"builders.mytool.compiler = 'CC'":  "directory, cc or cxx",
		"salt = 1.10":                      "put it in quotes",
		"salt = 'a'\nsalt = 'b'":           "jitonce.toml:3: ",
		"max-size = '1G'\nmax_size = '2G'": "are the same setting",
		"store = 'gs://bucket'":            "use a directory",
		"read_stores = 'gs://bucket'":      "use a directory",
		"read_stores = ['/a:b']":           "cannot be in the list",
		"store = '~ada/cache'":             "spell out",
		"salt = '\xe9'":                    "UTF-8",
	} {
		project(t, "", "# settings\n"+text)
		if _, _, err := Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"max_sise = '1G'":             `jitonce.toml:1: ignoring the unknown key "max_sise"; did you mean max_size?`,
		"size = '1G'":                 "did you mean max_size?",
		"colour = true":               "the valid ones are store, ",
		"[jitonce]\nmax_size = '1G'":  "settings go at the top",
		"store = '$NO_SUCH_PLACE/it'": "$NO_SUCH_PLACE is not set",
	} {
		project(t, "", text)
		values, warnings, err := Load()
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) || !maps.Equal(values, Defaults()) {
			t.Errorf("%q gave %q and %v, want %q", text, warnings, err, want)
		}
	}
}

func TestUnknownVariables(t *testing.T) {
	for name, want := range map[string]string{
		"JITONCE_STOER":     "did you mean JITONCE_STORE?",
		"JITONCE_STORE_DIR": "did you mean JITONCE_STORE?",
		"JITONCE_MAXSIZE":   "did you mean JITONCE_MAX_SIZE?",
		"JITONCE_DIR":       "the valid ones are",
	} {
		project(t, "", "")
		t.Setenv(name, "1")
		if _, warnings, _ := Load(); len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s gave %q, want %q", name, warnings, want)
		}
	}
}

func TestProjectFilesThatOthersControlAreIgnored(t *testing.T) {
	for want, change := range map[string]func(path string) error{
		"anyone can write": func(path string) error { return os.Chmod(path, 0o666) },
		"somebody else":    func(path string) error { return os.Chown(path, 54321, 54321) },
	} {
		t.Run(want, func(t *testing.T) {
			_, dir := project(t, "", "salt = 'theirs'")
			if err := change(dir + "/jitonce.toml"); err != nil {
				t.Skip("only root can give a file away")
			}
			values, warnings, err := Load()
			if err != nil || values["salt"].Text != "" || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
				t.Errorf("salt %v, warnings %q, error %v", values["salt"], warnings, err)
			}
		})
	}
}

func TestTheManualListsEverySettingWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, option := range Options() {
		_, row, _ := strings.Cut(string(manual), "\n| `"+option.Name+"` |")
		row, _, _ = strings.Cut(row, "\n")
		if row == "" || !strings.Contains(row, option.Flag) || !strings.Contains(row, option.Default) {
			t.Errorf("the row of %s is %q", option.Name, row)
		}
	}
}

// What a file sets is exported to the program's environment, and must mean the same there.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"max_size = '1.5G'\nmax_wait = '1h30m'", "read_stores = ['~/a', '$HOME/b']", "[isolate]\nmy-tool = 'MY_DIR'",
		"\ufeffsalt = \"x\\r\"\r\n", "runtimes = '-pocl +jax'", "[builders.my-tool]\ncc = 'CC'\ndirectory = 'D'", "store = \"a\\n/\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		values := Defaults()
		if _, err := values.readTOML(data, "/project/jitonce.toml"); err != nil {
			return
		}
		for _, option := range Options() {
			again, first := Defaults(), values[option.Name].Text
			if err := again.Set(option, first, "variable", ""); err != nil || again[option.Name].Text != first {
				t.Errorf("%s: %q became %q, error %v", option.Name, first, again[option.Name].Text, err)
			}
		}
	})
}
