package operation

import (
	"slices"
	"testing"

	"clawrun/internal/format/shellparse"
)

func TestMountSources(t *testing.T) {
	for line, want := range map[string][]string{
		"docker run -v /tmp/a/:/a --volume=/tmp/b:/b:ro -v/tmp/c:/c box":          {"/tmp/a", "/tmp/b", "/tmp/c"},
		"docker run --mount type=bind,source=/tmp/a,target=/a --mount=src=/b box": {"/tmp/a", "/b"},
		"docker run -v named:/tmp/a -v /tmp/anonymous box cat /tmp/a:/b -v":       nil,
	} {
		if got := mountSources(shellparse.Read([]string{"sh", "-c", line}).Words); !slices.Equal(got, want) {
			t.Errorf("%s mounts %q", line, got)
		}
	}
}
