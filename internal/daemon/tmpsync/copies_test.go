package tmpsync

import (
	"os"
	"strings"
	"testing"
)

func TestACopyIsRememberedUntilSomeoneChangesIt(t *testing.T) {
	dir := t.TempDir()
	list, kept, changed := dir+"/list", dir+"/a \"b\"\n\xff", dir+"/changed"
	var before, after copies
	before.load(list)
	for _, name := range []string{kept, changed} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		before.note(name, "task")
	}
	if err := os.WriteFile(changed, []byte("the user's"), 0o600); err != nil {
		t.Fatal(err)
	}
	const notes = 1500
	for range notes {
		before.note(dir, "")
	}
	after.load(list)
	if record, found := after.find(kept); !found || record.task != "task" || !after.has(dir) || after.has(changed) {
		t.Errorf("after a restart, the list is %v", after.records)
	}
	if text, _ := os.ReadFile(list); strings.Count(string(text), "\n") > notes/2 {
		t.Error("the list was not compacted")
	}
}
