package snapshot

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestRecordsAreTheSameFromTheIndexAsFromTheJournal(t *testing.T) {
	r := newRig(t)
	// The long intent makes the journal worth indexing.
	must(r.store.Note(Operation{ID: otherID, Kind: KindCommand, Intent: strings.Repeat("long ", 60_000)}, StateDenied, "it is a test's"))
	r.write(heldID, "echo >held", StateHeld)
	r.write(commandID, "echo >committed", StateCommitted)
	if err := r.rollBack(rollbackID, UndoOptions{}, commandID); err != nil {
		t.Fatal(err)
	}
	r.close()
	r.open()
	indexed := slices.Collect(r.store.Notable())
	if len(indexed) != 3 || indexed[1].RevertedBy != rollbackID || len(r.store.Held()) != 1 {
		t.Errorf("the notable operations are %+v", indexed)
	}
	r.close()
	if err := os.Remove(r.dir + "/store/index"); err != nil {
		t.Fatal(err)
	}
	r.open()
	if replayed := slices.Collect(r.store.Notable()); !reflect.DeepEqual(indexed, replayed) {
		t.Errorf("the index gives %+v, and the journal %+v", indexed, replayed)
	}
}
