package tree

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func openBlobs(t *testing.T) *blob.Store {
	t.Helper()
	blobs, err := blob.Open(t.TempDir())
	if err == nil {
		_, err = blobs.Refresh()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(blobs.Close)
	return blobs
}

func TestBoundariesAreThoseOfTheFormatAndSurviveAnInsertion(t *testing.T) {
	blobs, data := openBlobs(t), noise(1, 16<<20)
	before, err := SaveBytes(blobs, data)
	after, failure := SaveBytes(blobs, slices.Insert(data, 3<<20, 'x'))
	if err = errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	if boundaries := []int64{before.Chunks[1].Offset, before.Chunks[2].Offset, before.Chunks[3].Offset}; !slices.Equal(boundaries, []int64{592860, 1187431, 1764024}) {
		t.Errorf("the first boundaries are at %d, so stored history would no longer match its files", boundaries)
	}
	added := slices.DeleteFunc(after.Chunks, func(chunk Chunk) bool {
		return slices.ContainsFunc(before.Chunks, func(old Chunk) bool { return old.ID == chunk.ID })
	})
	if len(added) != 1 {
		t.Errorf("one more byte made %d new chunks", len(added))
	}
}

func TestHolesChangeNoChunkAndContentComesBack(t *testing.T) {
	blobs := openBlobs(t)
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	root, err := safefs.Open(dir)
	owners, failure := CurrentOwners()
	if err = errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	sizes := rapid.SampledFrom([]int{0, 1, 4096, leastChunk - 1, leastChunk + 1, blob.MaxSize, 2*blob.MaxSize + 7})
	var previous Content
	overwritten, err := root.Create("overwritten")
	if err != nil {
		t.Fatal(err)
	}
	defer overwritten.Close()
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		sparse, err := os.Create(dir + "/sparse")
		must(err)
		var data []byte
		for i, size := range rapid.SliceOfN(sizes, 0, 5).Draw(t, "runs of holes and data") {
			if i%2 == 0 {
				data = append(data, make([]byte, size)...)
				continue
			}
			_, err = sparse.WriteAt(noise(byte(i), size), int64(len(data)))
			must(err)
			data = append(data, noise(byte(i), size)...)
		}
		must(errors.Join(sparse.Truncate(int64(len(data))), sparse.Close()))
		entry, err := owners.CaptureLatest(blobs, root, "sparse")
		must(err)
		dense, err := SaveBytes(blobs, data)
		must(err)
		if !slices.Equal(entry.Content.Chunks, dense.Chunks) {
			t.Fatalf("with holes the chunks are %v, and without %v", entry.Content.Chunks, dense.Chunks)
		}
		read, err := entry.Bytes(blobs, dense.Size)
		must(errors.Join(err, dense.WriteOver(overwritten, previous, blobs)))
		previous = dense
		written, err := os.ReadFile(dir + "/overwritten")
		if must(err); !bytes.Equal(read, data) || !bytes.Equal(written, data) {
			t.Fatal("other bytes came back")
		}
	})
}
