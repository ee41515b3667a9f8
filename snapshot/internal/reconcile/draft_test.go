package reconcile

import (
	"slices"
	"testing"

	"clawrun/internal/base/fixture"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// undoDraft runs three scripts in a root: the setup, an operation that changes one file, and later work.
// It returns a draft of that root, and a function that adds the operation's undo to it.
func undoDraft(t *testing.T, name, setup, operation, later string) (*Draft, func() []tree.Conflict) {
	t.Helper()
	dir := t.TempDir()
	root, blobs, owners := fixture.Must(safefs.Open(dir)), fixture.Must(blob.Open(t.TempDir())), fixture.Must(tree.CurrentOwners())
	t.Cleanup(func() { root.Close(); blobs.Close() })
	fixture.Must(blobs.Refresh())
	fixture.Shell(t, dir, setup)
	found := fixture.Must(owners.CaptureLatest(blobs, root, name))
	fixture.Shell(t, dir, operation)
	top := fixture.Must(owners.Describe(root, tree.Root))
	undo := []tree.Change{{Path: tree.Root, Before: top, After: top, Incidental: true}, {Path: name, Before: fixture.Must(owners.CaptureLatest(blobs, root, name)), After: found}}
	SaveCompanions(blobs, owners, dir, undo)
	fixture.Shell(t, dir, later)
	d := NewDraft(dir, root, owners, blobs)
	d.Undoing = true
	return d, func() []tree.Conflict { return fixture.Must(d.AddSoundly(undo, Companions(dir, undo), tree.Time{})) }
}

func TestMergeKeepsALaterModeAndLaterLines(t *testing.T) {
	d, add := undoDraft(t, "f", "seq 7 >f", "{ echo A; seq 2 7; } >f", "echo B >>f; chmod 700 f")
	d.Follow = true
	if conflicts := add(); len(conflicts) > 0 {
		t.Fatal(conflicts)
	}
	if text, mode := string(fixture.Must(d.ReadFile("f", 100))), fixture.Must(d.At("f")).Mode&0o777; text != "1\n2\n3\n4\n5\n6\n7\nB\n" || mode != 0o700 || !slices.Equal(d.Merged, []string{"f"}) {
		t.Errorf("the draft has %q with mode %o, and merged %q", text, mode, d.Merged)
	}
}

func TestVanishedFileConflictsUnlessTheRootIsTransient(t *testing.T) {
	for _, transient := range []bool{false, true} {
		d, add := undoDraft(t, "f", "echo old >f", "echo new >f", "rm f")
		d.Transient = transient
		if conflicts := add(); (len(conflicts) == 0) != transient || fixture.Must(d.At("f")) != nil {
			t.Errorf("transient: %t, and the conflicts are %v", transient, conflicts)
		}
	}
}

func TestOldLogNeverJoinsANewerDatabase(t *testing.T) {
	const setup, operation, later = `printf 'SQLite format 3\000old' >db; echo old >db-wal`, "echo more >>db-wal", "printf newer >>db"
	_, add := undoDraft(t, "db-wal", setup, operation, later)
	if conflicts := add(); !slices.Equal(conflicts, []tree.Conflict{{Path: "db", Reason: sqliteunit.ReasonChanged}}) {
		t.Errorf("the conflicts are %v", conflicts)
	}
	d, add := undoDraft(t, "db-wal", setup, operation, later)
	d.Force = true
	conflicts := add()
	if main, log := string(fixture.Must(d.ReadFile("db", 100))), string(fixture.Must(d.ReadFile("db-wal", 100))); len(conflicts) > 0 || main != "SQLite format 3\x00old" || log != "old\n" {
		t.Errorf("with force, the draft has %q and %q, and the conflicts %v", main, log, conflicts)
	}
}
