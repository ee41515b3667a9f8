package view

import (
	"path"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func FuzzMountTable(f *testing.F) {
	f.Add("1 0 8:1 / / rw shared:1 - ext4 /dev/a rw\n2 1 8:1 /home/a\\040b /mnt rw - ext4 /dev/a rw\n3 1 0:4 net:[1] /run/n rw - nsfs nsfs rw\n", "home/a b/.ssh")
	f.Fuzz(func(t *testing.T, text, name string) {
		mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(text), nil)
		if err != nil {
			return
		}
		mounted, absolute := &table{mounts: mounts}, path.Join("/", name)
		mounted.aliases(absolute)
		for _, point := range mounted.below(absolute) {
			if !strings.HasPrefix(point, absolute) && absolute != "/" {
				t.Fatalf("%q is not below %q", point, absolute)
			}
		}
	})
}
