package chain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"clawrun/internal/team/bucket"
)

// MaxContents is the size of the largest patch that a bucket holds.
const MaxContents = 32 << 20

// ContentsHash returns what a record's Contents is for a patch.
func ContentsHash(patch []byte) string { return digest(patch) }

// PutContents uploads a patch. Call it before Send, so that no record in the bucket names a patch that is not there.
func PutContents(ctx context.Context, b bucket.Bucket, device string, patch []byte) error {
	if len(patch) > MaxContents {
		return fmt.Errorf("a patch is over %d MiB: %w", MaxContents>>20, bucket.ErrTooLarge)
	}
	return b.Put(ctx, contentsName(device, digest(patch)), compress(patch))
}

// ReadContents returns the verified patch that a record names.
func ReadContents(ctx context.Context, b bucket.Bucket, device, hash string) ([]byte, error) {
	if !IsDevice(device) || !isHex(hash, 64) {
		return nil, damaged("the record does not name its contents by a hash")
	}
	name := contentsName(device, hash)
	packed, err := get(ctx, b, name, MaxContents+1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		err = damaged("it is missing")
	}
	if err != nil {
		return nil, named(name, err)
	}
	patch, err := decompress(packed, MaxContents)
	if err == nil && digest(patch) != hash {
		err = damaged("it is not the patch that was signed")
	}
	if err != nil {
		return nil, named(name, err)
	}
	return patch, nil
}

func contentsName(device, hash string) string { return folder(device, contents) + "/" + hash }
