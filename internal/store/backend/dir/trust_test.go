package dir_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/dir"
)

type ownership struct {
	uid, gid int
	mode     fs.FileMode
}

func TestWhoIsTrusted(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("giving files away needs root")
	}
	const alice, bob, others = 61001, 61002, 61000
	ours := os.Getegid()
	for name, c := range map[string]struct {
		access     backend.Access
		root, file ownership
		trusted    bool
	}{
		"another user's store":               {backend.Private, ownership{alice, alice, 0o755}, ownership{alice, alice, 0o644}, false},
		"a volume with an fsGroup":           {backend.Private, ownership{0, others, 0o770}, ownership{0, others, 0o660}, false},
		"a mount that shows 0777":            {backend.Private, ownership{0, 0, 0o777}, ownership{0, 0, 0o777}, false},
		"our group's store":                  {backend.Group, ownership{alice, ours, 0o770}, ownership{bob, ours, 0o660}, true},
		"a group store made by a stranger":   {backend.Group, ownership{alice, others, 0o775}, ownership{alice, others, 0o664}, false},
		"one that only its maker writes":     {backend.Group, ownership{alice, ours, 0o755}, ownership{alice, ours, 0o644}, false},
		"a stranger's file in a group store": {backend.Group, ownership{alice, ours, 0o770}, ownership{bob, others, 0o644}, false},
		"a read store":                       {backend.Foreign, ownership{alice, others, 0o755}, ownership{alice, others, 0o644}, true},
		"one under umask 002":                {backend.Foreign, ownership{alice, alice, 0o755}, ownership{alice, alice, 0o664}, true},
		"a group's read store":               {backend.Foreign, ownership{alice, others, 0o775}, ownership{bob, others, 0o664}, true},
		"a group's file in one person's":     {backend.Foreign, ownership{alice, others, 0o755}, ownership{alice, others, 0o664}, false},
		"a stranger's file in one person's":  {backend.Foreign, ownership{alice, others, 0o755}, ownership{bob, bob, 0o644}, false},
	} {
		d := newDir(t, backend.Private)
		must(t, save(t, d, "v1/file", false))
		for name, o := range map[string]ownership{".": c.root, "v1": c.root, "v1/file": c.file} {
			path := filepath.Join(d.Location(), name)
			must(t, errors.Join(os.Chown(path, o.uid, o.gid), os.Chmod(path, o.mode)))
		}
		use := func(access backend.Access) error {
			d := dir.New(d.Location(), access)
			return errors.Join(d.Check(t.Context(), "v1", false), read(t, d, "v1/file", 0))
		}
		if err := use(c.access); (err == nil) != c.trusted || (err != nil && !errors.Is(err, backend.ErrUntrusted)) {
			t.Errorf("%s: %v", name, err)
		}
		must(t, use(c.access|backend.Vouched))
		if names, _ := d.List(t.Context(), "", ""); strings.Join(names, " ") != "v1" {
			t.Errorf("%s: the store holds %q", name, names)
		}
	}
}

func TestAReadStoreThatChangesHandsInMidJobIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("giving files away needs root")
	}
	own := newDir(t, backend.Private)
	must(t, save(t, own, "v1/file", false))
	d := dir.New(own.Location(), backend.Foreign)
	readFrom := func(uid int) error {
		for _, name := range []string{".", "v1", "v1/file"} {
			must(t, os.Chown(filepath.Join(d.Location(), name), uid, uid))
		}
		return read(t, d, "v1/file", 0)
	}
	if first, second := readFrom(61001), readFrom(61002); first != nil || !errors.Is(second, backend.ErrUntrusted) {
		t.Fatal(first, second)
	}
}
