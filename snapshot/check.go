package snapshot

import (
	"context"
	"slices"

	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

// Checked is the outcome of reading the whole store.
type Checked struct {
	Operations, Blobs int
	// BadBlobs counts those that fail their check, whether or not an operation needs them.
	BadBlobs int
	// Gaps counts the breaks in the journal's hash chain.
	Gaps   int
	Damage []Damage
}

// Damage is what is wrong with one operation.
type Damage struct {
	ID   string
	Kind DamageKind
	// Paths are those whose content is lost, as in an Effect.
	Paths []string
}

// DamageKind says what of an operation is lost.
type DamageKind string

// The kinds of damage.
const (
	LostRecord  DamageKind = "record"  // One of the operation's records in the journal is lost.
	LostChanges DamageKind = "changes" // The list of its changes is lost.
	LostBefore  DamageKind = "before"  // Content that it replaced is lost, which a rollback needs.
	LostAfter   DamageKind = "after"   // Only content that it wrote is lost.
)

// Check reads the journal's chain and every blob, and finds the operations that damage affects.
func (s *Store) Check(ctx context.Context, progress *Progress) (result Checked, err error) {
	s.tending.Lock()
	defer s.tending.Unlock()
	progress.begin("checking the journal", 0)
	if err := s.history.Reread(); err != nil {
		return result, err
	}
	gaps := s.history.Gaps()
	for _, lost := range gaps {
		for _, id := range lost.IDs {
			if !slices.ContainsFunc(result.Damage, func(known Damage) bool { return known.ID == id }) {
				result.Damage = append(result.Damage, Damage{ID: id, Kind: LostRecord})
			}
		}
	}
	ids := s.history.Having(history.Any)
	if _, err := s.blobs.Refresh(); err != nil {
		return result, err
	}
	verified, err := progress.counting(s.blobs, "checking saved content", s.blobs.Size()).Verify(ctx)
	result.Operations, result.Blobs, result.BadBlobs, result.Gaps = len(ids), verified.Blobs, verified.Damaged, len(gaps)
	progress.begin("checking the operations", 0)
	for i := len(ids) - 1; i >= 0 && err == nil; i-- {
		if r, _, found := s.history.Get(ids[i]); found {
			if damage := s.damageOf(&r, verified); damage.Kind != "" {
				result.Damage = append(result.Damage, damage)
			}
		}
		err = context.Cause(ctx)
	}
	return result, err
}

func (s *Store) damageOf(r *record, verified blob.Verified) Damage {
	damage := Damage{ID: r.ID}
	// A blob that was damaged may have been saved again since.
	blobLost := func(id blob.ID) bool { return !verified.Has(id) && !s.blobs.Intact(id) }
	isLost := func(entry *tree.Entry) bool {
		return entry != nil && slices.ContainsFunc(entry.Content.SavedChunks(), func(chunk tree.Chunk) bool { return blobLost(chunk.ID) })
	}
	for _, stored := range r.parts() {
		err := tree.ReadManifest(s.blobs, stored.Manifest, func(change tree.Change) {
			if change.NeedsContent() && r.State != StateDiscarded { // The content of any other change need not have been saved.
				damage.note(shown(r.Workspace, stored.Root, change.Path), isLost(change.Before), isLost(change.After))
			}
		})
		if err != nil {
			return Damage{ID: r.ID, Kind: LostChanges}
		}
	}
	databases, err := s.loadDatabases(r)
	if err != nil {
		return Damage{ID: r.ID, Kind: LostChanges}
	}
	rowsLost := func(item *dbimage.Item) bool {
		return item != nil && item.Rows != nil && slices.ContainsFunc(item.Rows.Data.Blobs, func(id [32]byte) bool { return blobLost(id) })
	}
	for _, change := range databases {
		for _, pair := range change.Pairs {
			damage.note(pair.Either().Of.Name, rowsLost(pair.Before), rowsLost(pair.After))
		}
	}
	return damage
}

// note adds a path, if the content on either side of its change is lost.
func (d *Damage) note(name string, before, after bool) {
	switch {
	case before:
		d.Kind = LostBefore
	case !after:
		return
	case d.Kind == "":
		d.Kind = LostAfter
	}
	d.Paths = append(d.Paths, name)
}
