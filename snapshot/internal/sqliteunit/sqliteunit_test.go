package sqliteunit

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/snapshot/internal/tree"
)

func TestCandidatesAreFoundByNameAndSize(t *testing.T) {
	file := func(size int64) *tree.Entry {
		return &tree.Entry{Mode: unix.S_IFREG, Content: tree.Content{Size: size}}
	}
	got := slices.Collect(Candidates([]tree.Change{
		{Path: "-wal", After: file(1)},
		{Path: "a.db-shm", Before: file(1)},
		{Path: "a.db-wal", After: file(1)},
		{Path: "dir-journal", After: &tree.Entry{Mode: unix.S_IFDIR}},
		{Path: "empty", After: file(0)},
		{Path: "pages", Before: file(4096), After: file(1)},
		{Path: "text", After: file(4097)},
	}))
	if want := []string{"a.db", "pages"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
