package live

import (
	"errors"
	"maps"
	"testing"

	"clawrun/internal/base/fixture"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

func TestSegmentHasWhatTheCommandReplaced(t *testing.T) {
	dir := t.TempDir()
	fixture.Shell(t, dir, "mkdir root held blobs; cd root; for name in edited opened removed renamed unnoted; do printf $name >$name; done")
	root, held, blobs := fixture.Must(safefs.Open(dir+"/root")), fixture.Must(safefs.Open(dir+"/held")), fixture.Must(blob.Open(dir+"/blobs"))
	defer root.Close()
	defer held.Close()
	defer blobs.Close()
	fixture.Must(blobs.Refresh())
	noted := &Tree{Root: root, Held: held, Blobs: blobs, Owners: fixture.Must(tree.CurrentOwners()), Log: func(*Note) error { return nil }}
	noted.Reset()
	defer noted.Reset()
	if err := errors.Join(noted.Create("added"), noted.Write("edited"), noted.Write("opened"), noted.Remove("removed"), noted.Move("renamed", "target", false)); err != nil {
		t.Fatal(err)
	}
	fixture.Shell(t, dir+"/root", "printf new | tee added unnoted >edited; rm removed; mv renamed target")
	if err := noted.Moved(true); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, change := range fixture.Must(noted.Read()).Changes {
		if change.RenamePair != "" {
			got[change.Path] = "paired with " + change.RenamePair
		} else if !change.KeepsDir() {
			got[change.Path] = string(fixture.Must(change.Before.Bytes(blobs, 100))) + ">" + string(fixture.Must(change.After.Bytes(blobs, 100)))
		}
	}
	want := map[string]string{"added": ">new", "edited": "edited>new", "removed": "removed>", "renamed": "paired with target", "target": "paired with renamed"}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
