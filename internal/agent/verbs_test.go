package agent_test

import (
	"testing"

	"github.com/jitonce/jitonce/internal/protocol"
)

func TestAPutIsStoredOnlyWithItsTicketsCheck(test *testing.T) {
	t := &trial{T: test, root: test.TempDir()}
	startSabotage(test, t.root, 0).stop()
	connection, _ := t.connect(0)
	defer connection.Close()
	for i, c := range []struct{ asked, put, thenFinds string }{
		{"a", "a", "hit"}, {"", "", "hit"}, {"a", "b", "compile"}, {"a", "", "compile"}, {"", "b", "compile"},
	} {
		get := protocol.Fields{"runtime": "test", "part:case": string(rune('0' + i)), "check": c.asked}
		first, _ := connection.Call("get", get, nil)
		connection.Call("put", protocol.Fields{"ticket": first.Fields["ticket"], "check": c.put}, []byte("code"))
		second, _ := connection.Call("get", get, nil)
		if second.Verb != c.thenFinds || first.Fields["check"] != c.asked || second.Fields["check"] != c.asked {
			t.Errorf("%+v: the replies were %+v and %+v", c, first, second)
		}
	}
}
