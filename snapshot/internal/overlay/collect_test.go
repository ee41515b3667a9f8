package overlay

import (
	"os"
	"strings"
	"testing"

	"clawrun/internal/base/fixture"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// collect runs a script in the upper over a small tree, and then lets others interfere.
// It returns the changes that count, and the conflicts, as text.
func collect(t *testing.T, script string, interfere func(*Layer)) (changes, conflicts string) {
	t.Helper()
	lower, upper := t.TempDir(), t.TempDir()
	fixture.Shell(t, lower, "mkdir dir; echo inner >dir/f; echo old >file; echo refs >packed-refs; find . -exec touch -d 2001-01-01 {} +")
	l := &Layer{Path: lower, Lower: fixture.Must(safefs.Open(lower)), Upper: fixture.Must(safefs.Open(upper)), Owners: fixture.Must(tree.CurrentOwners()), Landed: map[string]bool{}}
	defer l.Close()
	if err := l.Seed(); err != nil {
		t.Fatal(err)
	}
	fixture.Shell(t, upper, script)
	interfere(l)
	result := fixture.Must(l.Collect())
	for _, change := range result.Changes {
		switch {
		case change.KeepsDir():
		case change.RenamePair != "":
			changes += " " + change.Path + "=" + change.RenamePair
		case change.Before == nil:
			changes += " +" + change.Path
		case change.After == nil:
			changes += " -" + change.Path
		default:
			changes += " ~" + change.Path
		}
	}
	for _, conflict := range result.Conflicts {
		conflicts += conflict.Path + " " + conflict.Reason
	}
	return strings.TrimSpace(changes), conflicts
}

// A device 0:0 in the upper is a whiteout.
func TestUpperIsReadAsChanges(t *testing.T) {
	for script, want := range map[string]string{
		"true":                       "",
		"echo new >new":              "+new",
		"echo edited >file":          "~file",
		"mknod file c 0 0":           "-file",
		"mknod dir c 0 0":            "-dir -dir/f",
		"mknod never-there c 0 0":    "",
		"echo text >dir":             "~dir -dir/f",
		"mkdir dir; echo new >dir/g": "+dir/g",
		"echo old >file; touch -d 2001-01-01 file":                     "",
		"echo old >moved; touch -d 2001-01-01 moved; mknod file c 0 0": "file=moved moved=file",
	} {
		if got, conflicts := collect(t, script, func(*Layer) {}); got != want || conflicts != "" {
			t.Errorf("%s: got %q with the conflicts %q, want %q", script, got, conflicts, want)
		}
	}
}

func TestClashes(t *testing.T) {
	landed := func(name string) func(*Layer) { return func(l *Layer) { l.Landed[name] = false } }
	opened := func(flag int) func(*Layer) {
		return func(l *Layer) {
			file := fixture.Must(os.OpenFile(l.Path+"/file", flag, 0))
			t.Cleanup(func() { _ = file.Close() })
		}
	}
	for _, c := range []struct {
		name, script string
		interfere    func(*Layer)
		want         string
	}{
		{"another operation changed it", "echo edited >file", landed("file"), "file was changed"},
		{"another operation changed another file", "echo edited >file", landed("dir/f"), ""},
		{"another operation deleted it", "echo edited >gone", landed("gone"), "gone " + tree.ReasonDeleted},
		{"both changed the packed refs", "echo edited >packed-refs", landed("packed-refs"), "packed-refs " + tree.ReasonEntangled},
		{"it is disposable", "echo edited >file", func(l *Layer) { l.Landed["file"], l.Disposable = false, []string{"file"} }, ""},
		{"both appended the same", "echo old >file", func(l *Layer) { l.Landed["file"], l.Appended = false, map[string]bool{"file": true} }, "file " + tree.ReasonUpdatedTwice},
		{"a writer has it open", "echo edited >file", opened(os.O_WRONLY), "file " + tree.ReasonOpen},
		{"a reader has it open", "echo edited >file", opened(os.O_RDONLY), ""},
	} {
		if _, got := collect(t, c.script, c.interfere); got != c.want {
			t.Errorf("%s: the conflicts are %q, want %q", c.name, got, c.want)
		}
	}
}
