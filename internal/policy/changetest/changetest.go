// Package changetest makes real change sets for tests, with no sandbox, daemon or root.
package changetest

import (
	"os"
	"path/filepath"
	"testing"

	"clawrun/snapshot"
)

// Files has the content of each file in a workspace, by its relative path.
type Files map[string]string

// Gone is the content that makes Record remove a file.
const Gone = "\x00gone"

type watcher struct{}

func (watcher) UnderWay() []string          { return nil }
func (watcher) Contacts() []string          { return nil }
func (watcher) Recorded(snapshot.Operation) {}

// Record makes a workspace with some files, and returns it with the record of the edits that it then applies.
func Record(t *testing.T, before, edits Files) (workspace string, changes snapshot.ChangeSet) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(err)
	workspace = dir + "/workspace"
	check(os.Mkdir(workspace, 0o700))
	for _, files := range []Files{before, edits} {
		for name := range files {
			check(os.MkdirAll(filepath.Dir(filepath.Join(workspace, name)), 0o700))
		}
	}
	for name, content := range before {
		check(os.WriteFile(filepath.Join(workspace, name), []byte(content), 0o600))
	}
	store, err := snapshot.Open(dir+"/store", dir+"/store")
	check(err)
	t.Cleanup(func() { check(store.Close()) })
	store.SetReserve(func(int64) int64 { return 0 })
	op := snapshot.Operation{ID: "0123456789ab", Kind: snapshot.KindCommand, Mode: snapshot.ModeLive, Workspace: workspace}
	recording, err := store.Record(op, []snapshot.Root{{Path: workspace}}, watcher{})
	check(err)
	for name, content := range edits {
		if name = filepath.Join(workspace, name); content == Gone {
			check(recording.Remove(name))
			check(os.Remove(name))
		} else {
			check(recording.Write(name))
			check(os.WriteFile(name, []byte(content), 0o600))
		}
	}
	op, err = recording.Close(new(0))
	check(err)
	changes, err = store.Changes(op.ID)
	check(err)
	return workspace, changes
}
