package verbs

import (
	"cmp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

// A commit is written as SECONDS-HASH, with "-dirty" after it if the source had been edited.
var (
	// git archive fills this in, as .gitattributes tells it to.
	archived = "$Format:%ct-%H$"
	// The Makefile sets this, since go build records no commit in a linked git worktree.
	checkout string
	// `make dist` sets this to the version of the package.
	packaged string
)

// Version returns the version and the commit as one word, such as 0.20260102.1504+g1a2b3c4.
func Version() string {
	build, _ := debug.ReadBuildInfo()
	tag, recorded := recordedBy(cmp.Or(build, &debug.BuildInfo{}))
	if !strings.HasPrefix(archived, "$") {
		// An archive's own commit wins, since any repository that the build found is just the one that it was unpacked into.
		return versionOf(packaged, archived)
	}
	return versionOf(cmp.Or(packaged, tag), cmp.Or(checkout, recorded))
}

// recordedBy returns the tag and the commit that go build has found, each of which may be "".
func recordedBy(build *debug.BuildInfo) (tag, commit string) {
	vcs := map[string]string{}
	for _, setting := range build.Settings {
		vcs[setting.Key] = setting.Value
	}
	when, err := time.Parse(time.RFC3339, vcs["vcs.time"])
	if err != nil {
		return "", ""
	}
	commit = strconv.FormatInt(when.Unix(), 10) + "-" + vcs["vcs.revision"]
	if vcs["vcs.modified"] == "true" {
		commit += "-dirty"
	}
	// For a commit with no tag, Go makes up a version that has the commit's time in it.
	if tag, tagged := strings.CutPrefix(build.Main.Version, "v"); tagged && !strings.Contains(tag, when.Format("20060102150405")) {
		return strings.TrimSuffix(tag, "+dirty"), commit
	}
	return "", commit
}

// versionOf adds the commit to a release's name. Without a name, the commit's time in UTC serves as one.
func versionOf(release, commit string) string {
	written, hash, _ := strings.Cut(commit, "-")
	seconds, err := strconv.ParseInt(written, 10, 64)
	if err != nil || strings.Contains(release, "+g") {
		return cmp.Or(release, "unknown")
	}
	hash, dirty := strings.CutSuffix(hash, "-dirty")
	version := cmp.Or(release, "0."+time.Unix(seconds, 0).UTC().Format("20060102.1504")) + "+g" + hash[:min(len(hash), 7)]
	if dirty {
		version += ".dirty"
	}
	return version
}
