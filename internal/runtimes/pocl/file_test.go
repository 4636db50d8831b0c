package pocl

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/entry"
)

const program = "/AB/CDEFGHIJKLMNOPABCDEFGHIJKLMNOPABCDEFG/"

func TestOnlyFinishedFilesAreRecognised(t *testing.T) {
	for within, want := range map[string]bool{
		"program.bc": true, "program.bc.ptx": true, "program.bc.ofs.ptx": true,
		"k/64-1-1-goffs0/k.so": true, "k/0-0-0/parallel.bc.ptx": true,
		"build.log": false, "program.bc_aB3dEf.temp": false, "k/0-0-0/parallel.bc.ptx-12-34.temp": false,
		"k/0-0-0": false, "k/../k.so": false, "../tempfile_aB3dEf.so": false,
	} {
		if _, got := Recognise("/cache" + program + within); got != want {
			t.Errorf("%s: recognised is %v", within, got)
		}
	}
}

func FuzzKeysIgnoreTheDirectory(f *testing.F) {
	f.Add("cache" + program + "program.bc")
	f.Add("cache" + program + "k/1-1-1/k.so")
	f.Fuzz(func(t *testing.T, path string) {
		here, ok := Recognise("/absent/" + path)
		if !ok {
			return
		}
		there, ok := Recognise("/absent/elsewhere/" + path)
		keyHere, _ := here.Key(nil)
		if !ok {
			t.Fatalf("%+v is recognised only here", here)
		}
		if keyThere, _ := there.Key(nil); keyHere.Digest() != keyThere.Digest() || !strings.HasSuffix(path, here.within) {
			t.Fatalf("%+v and %+v", here, there)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("\x03\x00\x00\x00logBC"))
	f.Add([]byte("\x03\x00\x00\x00log"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		file, _ := Recognise(t.TempDir() + program + bitcodeName)
		if err := file.Unpack(bytes.NewReader(packed), int64(len(packed))); err != nil {
			if !errors.Is(err, entry.ErrDamaged) || file.Exists() {
				t.Fatal(err)
			}
		} else if again, err := file.Pack(); err != nil || !bytes.Equal(again, packed) {
			t.Fatalf("%q became %q, %v", packed, again, err)
		}
	})
}

func TestAThreadThatHasEndedIsNotWorking(t *testing.T) {
	const noSuchThread = 1 << 30
	if (thread{os.Getpid(), noSuchThread}).watch()() {
		t.Error("a thread that has ended is working")
	}
	if !(thread{noSuchThread, noSuchThread}).watch()() {
		t.Error("a process that cannot be seen is taken to have failed")
	}
}
