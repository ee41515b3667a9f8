package ledger

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func TestFactsAndRepositoriesOutlastTheLedger(t *testing.T) {
	dir := t.TempDir()
	first, isNew, err := Open(dir)
	if err != nil || !isNew || first.Create() != nil {
		t.Fatalf("a first ledger is new: %t, with %v", isNew, err)
	}
	first.Add(File("/w/f", 0o100644, []byte("text")))
	if err := first.Save("/w/.git", Repo{Tips: []string{"tip"}}); err != nil {
		t.Fatal(err)
	}
	second, isNew, err := Open(dir)
	if err != nil || isNew {
		t.Fatalf("a second ledger is new: %t, with %v", isNew, err)
	}
	if !second.Has(File("/w/f", 0o100644, []byte("text"))) || second.Has(File("/w/f", 0o100755, []byte("text"))) {
		t.Error("a file's fact must hold for its own mode, and no other")
	}
	if repo, err := second.Repo("/w/.git"); err != nil || !slices.Equal(repo.Tips, []string{"tip"}) {
		t.Errorf("the repository is %+v, with %v", repo, err)
	}
	if err := os.WriteFile(second.statePath("/w/.git"), []byte{0xff}, 0o600); err != nil {
		t.Fatal(err)
	}
	if repo, err := second.Repo("/w/.git"); err != nil || len(repo.Tips) > 0 || len(repo.Writers) == 0 {
		t.Errorf("a damaged state must vouch for nothing, but is %+v, with %v", repo, err)
	}
}

func TestWriterIsSavedOnceAndItsFailureStays(t *testing.T) {
	var writers Writers
	calls := 0
	for range 2 {
		if err := writers.Begin("command", "/w/.git", func() error { calls++; return os.ErrClosed }); !errors.Is(err, os.ErrClosed) || calls != 1 {
			t.Errorf("got %v after %d calls", err, calls)
		}
	}
	known := writers.GitDirs("command")
	writers.Forget("command")
	if !slices.Equal(known, []string{"/w/.git"}) || len(writers.GitDirs("command")) > 0 {
		t.Errorf("the directories were %q, and then %q", known, writers.GitDirs("command"))
	}
}
