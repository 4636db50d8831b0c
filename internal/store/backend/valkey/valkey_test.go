package valkey

import (
	"strings"
	"testing"
)

func FuzzMembers(f *testing.F) {
	f.Add("v1/marks|epoch.1|0 1798000000 12 WORD")
	f.Add("|v1|-1 1798000000 12 WORD")
	f.Fuzz(func(t *testing.T, member string) {
		if name, info, ok := parseMember(member); ok && (name == "" || info.Size < 0 || !strings.Contains(member, "|"+name+"|")) {
			t.Fatalf("%q gave %q, %+v", member, name, info)
		}
	})
}
