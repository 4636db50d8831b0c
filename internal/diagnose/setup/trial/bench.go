package trial

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/node/proc"
	"github.com/jitonce/jitonce/internal/node/rundir"
)

// A Bench is where trials run: a directory that holds their store and their scratch directory.
//
// An agent keeps copies, journals and a log in its scratch directory, and writes to a store for seconds after its last
// program. None of that could be taken back from an agent that also serves jobs. So the trials get an agent of their
// own, by a scratch directory inside the real one, which has the same filesystem and mount options.
type Bench struct {
	dir         string
	hold        *os.File
	binary      string
	mode        config.Mode
	flags       []string
	environment []string
	// usual has the lines that every run prints here, such as those about unknown keys. Other checks report them.
	usual []string
}

// NewBench makes a bench under the node's scratch directory. Call Close when its trials have ended.
func NewBench(ctx context.Context, values config.Values, scratch string) (*Bench, error) {
	// As a run's directory, it is swept by a later agent if this process is killed.
	b := &Bench{dir: rundir.NewRun(scratch), mode: values.Settings().Mode}
	var err error
	if b.hold, err = rundir.Hold(b.dir); err != nil {
		return nil, err
	}
	// An agent is started as an orphan. This makes it our child, which Close can tell from all other processes.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	b.binary, err = os.Executable()
	// A job in mode readonly makes no store, and warns if there is none.
	_, storeErr := cache.OpenStore(config.Settings{Store: b.store()}).Marks(true)
	if err = errors.Join(err, storeErr, b.write(pythonFile, pythonSource), b.write(cFile, cSource)); err != nil {
		b.Close()
		return nil, err
	}
	b.configure(values)
	_, stderr, _ := b.execute(ctx, b.dir, b.mode, []string{b.binary, "version"})
	b.usual = strings.Split(stderr, "\n")
	return b, nil
}

func (b *Bench) store() string { return filepath.Join(b.dir, "store") }

func (b *Bench) write(name, text string) error {
	return os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o600)
}

// configure passes on the user's settings, except those about where entries are kept and what is printed. It uses flags where it can,
// since an empty variable would not override a file.
func (b *Bench) configure(values config.Values) {
	texts := values.Texts()
	texts["store"], texts["local"], texts["log"] = b.store(), b.dir, "true"
	defaults := config.Defaults()
	for _, name := range []string{"read_stores", "group_store", "max_size", "ahead", "summary"} {
		texts[name] = defaults[name].Text
	}
	b.environment = kernelEnvironment(b.dir)
	for _, option := range config.Options() {
		if option.Flag == "" {
			b.environment = append(b.environment, option.Variable()+"="+texts[option.Name])
		} else if option.Name != "mode" {
			b.flags = append(b.flags, "--"+option.Flag+"="+texts[option.Name])
		}
	}
}

// Close ends the bench's agent, which would otherwise write there again, and removes the directory.
func (b *Bench) Close() {
	self, _ := proc.Find(os.Getpid())
	for _, child := range self.Children() {
		arguments := child.Arguments()
		isAgent := len(arguments) == 3 && arguments[1] == "agent" && strings.HasPrefix(arguments[2], b.dir+"/")
		if isAgent && child.Kill() == nil {
			_, _ = unix.Wait4(child.PID, nil, 0, nil)
		}
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
	_ = os.RemoveAll(b.dir)
	b.hold.Close()
}
