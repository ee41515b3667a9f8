package tmpsync

import (
	"path"
	"testing"
)

func FuzzNamed(f *testing.F) {
	f.Add(`cat /tmp/a "/var/tmp/b c" --out=/tmp/../etc/d $TMPDIR/e`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, name := range named([]string{"sh", "-c", line}, "/tmp/own") {
			if name != path.Clean(name) || sharedDirOf(name) == "" {
				t.Fatalf("%q would be copied", name)
			}
		}
	})
}
