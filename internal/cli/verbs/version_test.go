package verbs

import (
	"runtime/debug"
	"testing"
)

func TestVersionOf(t *testing.T) {
	const commit = "1767366245-1a2b3c4d5e6f"
	for _, c := range []struct{ release, commit, want string }{
		{"", commit, "0.20260102.1504+g1a2b3c4"},
		{"", commit + "-dirty", "0.20260102.1504+g1a2b3c4.dirty"},
		{"1.2.0", commit, "1.2.0+g1a2b3c4"},
		{"0.20260102.1504+g1a2b3c4", commit, "0.20260102.1504+g1a2b3c4"},
		{"1.2.0", "", "1.2.0"},
		{"", "-", "unknown"}, // The Makefile passes this where there is no repository.
	} {
		if got := versionOf(c.release, c.commit); got != c.want {
			t.Errorf("%q at %q is %q, not %q", c.release, c.commit, got, c.want)
		}
	}
}

func TestWhatGoBuildRecords(t *testing.T) {
	for _, c := range []struct{ module, modified, want string }{
		{"v0.0.0-20260102150405-1a2b3c4d5e6f", "false", "0.20260102.1504+g1a2b3c4"},
		{"v1.2.1-0.20260102150405-1a2b3c4d5e6f+dirty", "true", "0.20260102.1504+g1a2b3c4.dirty"},
		{"(devel)", "false", "0.20260102.1504+g1a2b3c4"},
		{"v1.2.0", "false", "1.2.0+g1a2b3c4"},
		{"v1.2.0+dirty", "true", "1.2.0+g1a2b3c4.dirty"},
	} {
		build := &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "1a2b3c4d5e6f7a8b"}, {Key: "vcs.time", Value: "2026-01-02T15:04:05Z"}, {Key: "vcs.modified", Value: c.modified},
		}}
		if got := versionOf(recordedBy(build)); got != c.want {
			t.Errorf("%s is %q, not %q", c.module, got, c.want)
		}
	}
}
