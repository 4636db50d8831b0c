package client

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyTheSocketsOfDeadAgentsAreSwept(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"dead", "living", "own"} {
		dir, _ := openSocketDir(filepath.Join(parent, name))
		listener, err := dir.listen()
		if dir.Close(); err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		if name == "dead" {
			listener.Close()
		}
	}
	SweepSockets(filepath.Join(parent, "own"))
	if left, _ := filepath.Glob(parent + "/*"); !slices.Equal(left, []string{parent + "/living", parent + "/own"}) {
		t.Error(left)
	}
}
