package blob

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
)

func TestAPreparedBlobIsSavedOnlyByPut(t *testing.T) {
	dir := t.TempDir()
	kept, dropped, late := bytes.Repeat([]byte("kept "), 1000), []byte("dropped"), []byte("late")
	using(t, dir, func(store *Store) {
		var prepared Prepared
		putAll(t, store.Preparing(&prepared), [][]byte{dropped, kept, kept})
		if len(prepared.frames) != 2 || store.Has(Sum(kept)) {
			t.Fatalf("%d blobs are prepared, and the store has one: %v", len(prepared.frames), store.Has(Sum(kept)))
		}
		encoder := store.encoder
		store.encoder = nil // Compressing it again would panic.
		putAll(t, store.Using(&prepared), [][]byte{kept})
		store.encoder = encoder
		prepared.Close()
		putAll(t, store.Using(&prepared), [][]byte{late})
	})
	using(t, dir, func(store *Store) {
		if !store.Intact(Sum(kept)) || !store.Intact(Sum(late)) || store.Has(Sum(dropped)) {
			t.Error("the store does not have just what was put")
		}
	})
}

func TestPreparedBlobsTakeBoundedMemory(t *testing.T) {
	using(t, t.TempDir(), func(store *Store) {
		var prepared Prepared
		defer prepared.Close()
		noise, data := rand.NewChaCha8([32]byte{}), make([]byte, MaxSize)
		for range mostPrepared/MaxSize + 1 {
			_, _ = noise.Read(data)
			if _, err := store.Preparing(&prepared).Put(data); errors.Is(err, ErrNoMore) {
				return
			}
		}
		t.Errorf("%d bytes are prepared", prepared.size)
	})
}
