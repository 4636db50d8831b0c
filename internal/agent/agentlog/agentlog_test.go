package agentlog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jitonce/jitonce/internal/node/host"
)

func TestTheLogStaysSmallAndKeepsTheLatestMessages(t *testing.T) {
	w := &writer{scratch: host.FindScratch(t.TempDir()).Path}
	for i := range 400 {
		fmt.Fprintf(w, "trouble %d\ngoroutine 1:\n%s\n", i/2, strings.Repeat("x", 20*i))
		fmt.Fprintf(w, "trouble %d\ngoroutine 1:\n%s\n", i/2, strings.Repeat("x", 20*i))
		if info, err := os.Stat(Path(w.scratch)); err != nil || info.Size() > maxSize {
			t.Fatal(info, err)
		}
	}
	latest := Latest(w.scratch, 2)
	if len(latest) != 2 || !strings.HasSuffix(latest[0], ": trouble 198") || !strings.HasSuffix(latest[1], ": trouble 199") {
		t.Fatal(latest)
	}
}
