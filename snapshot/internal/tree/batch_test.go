package tree

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

func TestBatchesGiveWhatASerialCaptureDoes(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	root, err := safefs.Open(dir)
	must(t, err)
	defer root.Close()
	owners, err := CurrentOwners()
	must(t, err)
	const count, edited, removed = 3*batchFiles + 5, 2 * batchFiles, 3*batchFiles + 4
	var described []Entry
	for i := range count {
		must(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), noise(byte(i), i*50), 0o600))
		entry, err := owners.Describe(root, strconv.Itoa(i))
		must(t, err)
		described = append(described, *entry)
	}
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, strconv.Itoa(edited)), []byte("edited"), 0o600), os.Remove(filepath.Join(dir, strconv.Itoa(removed)))))
	run := func(capture *Capture) ([]Entry, error) {
		cursor, entries := root.Cursor(), append([]Entry(nil), described...)
		defer cursor.Close()
		for i := range entries {
			capture.Add(cursor, strconv.Itoa(i), &entries[i])
		}
		return entries, capture.Wait()
	}

	blobs := openBlobs(t)
	want, err := run(NewCapture(nil).Serial())
	must(t, err)
	got, err := run(NewCapture(blobs))
	must(t, err)
	for i, entry := range got {
		if !reflect.DeepEqual(entry, want[i]) || entry.Torn != (i == edited || i == removed) || !entry.Content.IntactIn(blobs) {
			t.Errorf("file %d is %+v, and not %+v", i, entry, want[i])
		}
	}

	// The files before the first batch are in the store, so only a batch can fail.
	full := openBlobs(t)
	for i := range batchFiles {
		_, err := full.Put(noise(byte(i), i*50))
		must(t, err)
	}
	if _, err := run(NewCapture(full.Sparing(func(volume int64) int64 { return volume }))); !errors.Is(err, blob.ErrReserve) {
		t.Errorf("with a full disk, the capture returned %v", err)
	}
}
