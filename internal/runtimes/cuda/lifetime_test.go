package cuda

import (
	"strings"
	"testing"
)

const node = `21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw
25 21 8:2 / /local\040disk rw,relatime shared:2 - xfs /dev/sda2 rw
`

func TestADirectoryThatEndsWithItsJob(t *testing.T) {
	for _, c := range []struct {
		name, directory, added string
		nodeIsHidden, want     bool
	}{
		{name: "the node's own", directory: "/tmp"},
		{name: "on another disk", directory: "/local disk/me"},
		{name: "named after another job", directory: "/local disk/47110"},
		{name: "named after the job", directory: "/local disk/me.4711.0", want: true},
		{name: "bound for the job", directory: "/tmp", added: "90 21 8:2 /4711/.4711 /tmp rw - xfs /dev/sda2 rw\n", nodeIsHidden: true, want: true},
		{name: "a tmpfs for the job", directory: "/tmp", added: "90 21 0:50 / /tmp rw - tmpfs tmpfs rw\n", want: true},
		{name: "bound to itself", directory: "/tmp", added: "90 21 8:1 /tmp /tmp rw - ext4 /dev/sda1 rw\n"},
		{name: "beside such a mount", directory: "/tmp2", added: "90 21 0:50 / /tmp rw - tmpfs tmpfs rw\n"},
	} {
		nodes := findMount(node, c.directory)
		if c.nodeIsHidden {
			nodes = mount{}
		}
		if got := isJobs(c.directory, []string{"4711"}, findMount(node+c.added, c.directory), nodes); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func FuzzFindMount(f *testing.F) {
	f.Add(node, "/local disk/me")
	f.Add("1 2 3 4 \n", "")
	f.Fuzz(func(t *testing.T, table, directory string) {
		if found := findMount(table, directory); !strings.Contains(table, found.device) {
			t.Fatalf("%+v is not in the table", found)
		}
	})
}
