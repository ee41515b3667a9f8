package blob

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// using opens the store in dir for one batch of work.
func using(t testing.TB, dir string, work func(*Store)) {
	t.Helper()
	store, err := Open(dir)
	must(t, err)
	defer store.Close()
	epoch, err := store.Refresh()
	must(t, err)
	work(store)
	must(t, store.Sync(epoch))
}

func putAll(t testing.TB, store *Store, blobs [][]byte) {
	t.Helper()
	for _, data := range blobs {
		_, err := store.Put(data)
		must(t, err)
	}
}

func FuzzPack(f *testing.F) {
	blobs := [][]byte{[]byte("one"), []byte("two"), bytes.Repeat([]byte("compressible "), 50), []byte("holds " + zstdMagic)}
	var pack, index []byte
	var records [][]byte
	using(f, f.TempDir(), func(store *Store) {
		putAll(f, store, blobs)
		p := store.packs[0]
		err := p.sync()
		must(f, err)
		pack, err = os.ReadFile(p.path)
		must(f, err)
		index, err = os.ReadFile(p.indexPath())
		must(f, err)
		for _, data := range blobs {
			saved, _ := store.listed(Sum(data).key())
			records = append(records, pack[int(saved.offset)-recordHeaderSize:saved.offset+saved.length])
		}
	})
	flipped := func(data []byte, at int) []byte { return slices.Concat(data[:at], []byte{^data[at]}, data[at+1:]) }
	for _, pack := range [][]byte{
		nil, pack, pack[:len(pack)-1], records[0], flipped(pack, 0), flipped(pack, len(ID{})), flipped(pack, len(records[0])-1),
		slices.Concat(records[1], records[0], records[2]),
		slices.Concat(records[0], records[1], []byte("in"), records[2], records[3]), // the index is wrong after a repaired entry
	} {
		for _, index := range [][]byte{nil, index, index[:indexEntrySize+1], flipped(index, indexEntrySize)} {
			f.Add(pack, index, []byte("new"))
		}
	}
	f.Fuzz(func(t *testing.T, pack, index, added []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(packPath(dir, 1), pack, 0o600))
		must(t, os.WriteFile(dir+"/0000000001.idx", index, 0o600))
		all := append([][]byte{added}, blobs...)
		using(t, dir, func(store *Store) {
			for i, want := range blobs {
				switch got, err := store.Get(Sum(want), nil); {
				case err == nil && bytes.Equal(got, want):
				case !errors.Is(err, ErrUnavailable) || store.Intact(Sum(want)):
					t.Fatalf("got %q, %v for %q", got, err, want)
				case len(index) == 0 && bytes.Contains(pack, records[i]):
					t.Fatalf("the scan missed the intact record of %q", want)
				}
			}
			putAll(t, store, all)
		})
		using(t, dir, func(store *Store) {
			for _, want := range all {
				if got, err := store.Get(Sum(want), nil); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("after a Put of %q, got %q, %v", want, got, err)
				}
			}
		})
	})
}
