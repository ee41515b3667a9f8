package syncer

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"

	"clawrun/internal/base/safefs"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
)

// keepPatch saves a patch until it is sent, and returns its hash.
func (s state) keepPatch(patch []byte) (string, error) {
	hash := chain.ContentsHash(patch)
	return hash, safefs.WriteDurably(filepath.Join(s.file("patches"), hash), patch)
}

// sendPatches comes before the records that name them. Patches that were kept under --contents wait for a sync that has it too.
func (r *run) sendPatches(ctx context.Context, store bucket.Bucket) error {
	waiting, err := os.ReadDir(r.state.file("patches"))
	if err == nil && len(waiting) > 0 && !r.set.Contents {
		r.result.Notes = append(r.result.Notes, "patches from an earlier sync are still here; `clawrun sync --contents` sends them")
		return nil
	}
	for _, entry := range waiting {
		name := filepath.Join(r.state.file("patches"), entry.Name())
		// A file of another name is an unfinished write, which no record names.
		if len(entry.Name()) == 2*sha256.Size {
			patch, err := os.ReadFile(name)
			if err == nil {
				err = chain.PutContents(ctx, store, r.result.Device, patch)
			}
			if err != nil {
				return err
			}
		}
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	return err
}
