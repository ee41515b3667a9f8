package tree

import (
	"io"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzManifest(f *testing.F) {
	blobs, err := blob.Open(f.TempDir())
	must(f, err)
	defer blobs.Close()
	_, err = blobs.Refresh()
	must(f, err)
	dir := &Entry{Mode: unix.S_IFDIR | 0o755, Mtime: Time{Sec: -1, Nsec: 2}, Rare: &Rare{Xattrs: []safefs.Xattr{{Name: "user.a", Value: "\x00"}}}}
	file := &Entry{Mode: unix.S_IFREG, UID: 1, Shared: &Inode{Links: 2}, Content: Content{Size: 9, Chunks: []Chunk{{ID: blob.Sum(nil)}}, Sparse: &[]Span{{End: 4}}}}
	seed := []Change{
		{Path: Root, Before: dir, After: dir, Incidental: true},
		{Path: "a", Before: file, RenamePair: "\xff"},
		{Path: "link", After: &Entry{Mode: unix.S_IFLNK, Rare: &Rare{Target: "a"}}, Overwrite: true},
	}
	saved, err := SaveManifest(blobs, seed)
	must(f, err)
	if got, err := LoadManifest(blobs, saved, Paging{}); err != nil || !reflect.DeepEqual(got, seed) {
		f.Fatalf("saved %+v, and loaded %+v, %v", seed, got, err)
	}
	reader := saved.Reader(blobs)
	defer reader.Close()
	valid, err := io.ReadAll(reader)
	must(f, err)
	for _, data := range [][]byte{valid, valid[:len(valid)-1], valid[1:], append([]byte{0xbb}, valid...)} {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		load := func(data []byte) ([]Change, error) {
			content, err := SaveBytes(blobs, data)
			must(t, err)
			return LoadManifest(blobs, content, Paging{})
		}
		changes, err := load(data)
		if err != nil || len(data) == 0 {
			return
		}
		if fewer, err := load(data[:len(data)-1]); err == nil && len(fewer) >= len(changes) {
			t.Error("the loss of the last byte goes unnoticed")
		}
		first, err := SaveManifest(blobs, changes)
		must(t, err)
		again, err := LoadManifest(blobs, first, Paging{})
		must(t, err)
		if second, err := SaveManifest(blobs, again); err != nil || len(again) != len(changes) || !reflect.DeepEqual(first, second) {
			t.Fatalf("saved %+v, and loaded %+v, %v", changes, again, err)
		}
	})
}
