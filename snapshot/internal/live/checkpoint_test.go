package live

import (
	"errors"
	"maps"
	"os/exec"
	"testing"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
func TestSegmentHasWhatTheCommandReplaced(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "mkdir root held blobs; cd root; for name in edited opened removed renamed unnoted; do printf $name >$name; done")
	root, held, blobs := must(safefs.Open(dir+"/root")), must(safefs.Open(dir+"/held")), must(blob.Open(dir+"/blobs"))
	defer root.Close()
	defer held.Close()
	defer blobs.Close()
	must(blobs.Refresh())
	noted := &Tree{Root: root, Held: held, Blobs: blobs, Owners: must(tree.CurrentOwners()), Log: func(*Note) error { return nil }}
	noted.Reset()
	defer noted.Reset()
	if err := errors.Join(noted.Create("added"), noted.Write("edited"), noted.Write("opened"), noted.Remove("removed"), noted.Move("renamed", "target", false)); err != nil {
		t.Fatal(err)
	}
	shell(t, dir+"/root", "printf new | tee added unnoted >edited; rm removed; mv renamed target")
	if err := noted.Moved(true); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, change := range must(noted.Read()).Changes {
		if change.RenamePair != "" {
			got[change.Path] = "paired with " + change.RenamePair
		} else if !change.KeepsDir() {
			got[change.Path] = string(must(change.Before.Bytes(blobs, 100))) + ">" + string(must(change.After.Bytes(blobs, 100)))
		}
	}
	want := map[string]string{"added": ">new", "edited": "edited>new", "removed": "removed>", "renamed": "paired with target", "target": "paired with renamed"}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
