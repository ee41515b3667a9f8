package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

// Retention says what a collection keeps, besides held and running operations.
type Retention struct {
	// Age is how long an operation is kept after it has ended.
	Age time.Duration
	// Size is the most bytes to keep. The oldest operations go first, but neither
	// the last that changed something, nor any that is younger than Grace.
	Size  int64
	Grace time.Duration
	// Slack is the share of a pack that may be garbage before it is rewritten.
	Slack float64
	// ForgetDamaged gives up all that Check would name. Otherwise lost records and unreadable
	// lists of changes stop a collection, since what they need cannot be told from garbage.
	ForgetDamaged bool
	DryRun        bool
}

// Collected is the outcome of a collection.
type Collected struct {
	Expired, Kept int   // These count operations.
	Freed, Size   int64 // These are bytes, and are estimates in a dry run.
}

// Size returns the bytes that the history takes.
func (s *Store) Size() int64 { return s.blobs.Size() + s.history.Size() }

// collection is one run of Collect.
type collection struct {
	Retention
	store  *Store
	marks  *blob.Marks
	links  map[string]bool      // These kept inodes are still needed.
	marked map[history.ID]bool  // The keys are the kept operations, and the values say whether their changes were final.
	doomed map[history.ID]int64 // These operations expire. The values are the offsets of their records.
	size   int64                // This many bytes are marked.
	note   expiry
	// verified is set if damaged operations are to go.
	verified *blob.Verified
}

// Collect lets operations expire, and frees what only they needed. Commands go on
// meanwhile. The journal forgets an operation before any of its content goes.
func (s *Store) Collect(ctx context.Context, retention Retention, progress *Progress) (Collected, error) {
	s.tending.Lock()
	defer s.tending.Unlock()
	c := &collection{Retention: retention, store: s, marks: s.blobs.NewMarks(), links: map[string]bool{}, marked: map[history.ID]bool{}, doomed: map[history.ID]int64{}}
	defer c.marks.Close()
	before := s.Size()
	progress.begin("reading the history", 0)
	if _, err := s.blobs.Refresh(); err != nil {
		return Collected{}, err
	}
	links, err := s.kept.Names()
	if err == nil && c.ForgetDamaged {
		c.verified = new(blob.Verified)
		*c.verified, err = progress.counting(s.blobs, "checking saved content", s.blobs.Size()).Verify(ctx)
	}
	if err == nil {
		err = c.choose(ctx)
	}
	gaps, damage := c.checkGaps()
	if err = errors.Join(err, damage); err != nil {
		return Collected{}, err
	}
	result := Collected{Expired: len(c.doomed), Kept: len(c.marked)}
	if c.DryRun {
		c.markImages()
		result.Size = min(c.size, before)
		result.Freed = before - result.Size
		return result, nil
	}

	progress.begin("freeing space", 0)
	s.trash.Empty()
	s.blobs.Pin(c.marks)
	defer s.blobs.Pin(nil)
	if len(c.doomed)+gaps > 0 {
		note := func(previous [32]byte) record {
			c.note.Previous = previous
			return record{Expiry: &c.note}
		}
		if err := s.history.Expire(c.doomed, gaps, note, s.beforeStep); err != nil {
			return Collected{}, err
		}
	}
	if err := errors.Join(c.markUnderWay(), s.history.Sync()); err != nil {
		return Collected{}, err
	}
	err = s.blobs.Sweep(c.Slack, func(step string) error { return errors.Join(context.Cause(ctx), s.beforeStep(step)) })
	for _, name := range links {
		if !c.links[name] && err == nil {
			err = s.kept.RemoveAll(name)
		}
	}
	result.Size = s.Size()
	result.Freed = max(0, before-result.Size)
	return result, err
}

func (c *collection) checkGaps() (count int, err error) {
	gaps := c.store.history.Gaps()
	if !c.ForgetDamaged && slices.ContainsFunc(gaps, func(g history.Gap) bool { return g.Time == 0 || time.Since(time.Unix(0, g.Time)) < c.Age }) {
		err = fmt.Errorf("%w: records are missing from the journal", ErrDamaged)
	}
	return len(gaps), err
}

// choose marks what stays, newest first, and dooms the rest.
func (c *collection) choose(ctx context.Context) error {
	s := c.store
	c.note = s.expiry()
	jobs, err := s.layers.Names()
	if err != nil {
		return err
	}
	unread, err := s.unread()
	if err != nil {
		return err
	}
	const undecided = history.Held | history.Running | history.Unsettled
	// Those that must stay count first.
	ids := append(s.history.Having(history.Any), s.history.Having(func(m history.Marks) bool { return m&undecided != 0 })...)
	keptGroups, expiredGroups := map[string]bool{}, map[string]bool{}
	full, spared := false, false
	for _, id := range slices.Backward(ids) {
		r, row, found := s.history.Get(id)
		if _, seen := c.marked[id]; !found || seen {
			continue
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		age, landed := time.Since(time.Unix(0, r.written())), r.marks().Have(history.Landed)
		inUse := r.marks()&undecided != 0 || unread[id] || slices.Contains(jobs, r.ID) && s.hasJob(r.ID)
		owed := inUse || age < c.Grace || landed && !spared
		stays := inUse || age < c.Age && (owed || !full)
		if stays {
			needs, err := c.mark(&r)
			switch {
			case err != nil && (!c.ForgetDamaged || r.State == StateRunning):
				return err
			case err != nil, c.verified != nil && r.State != StateRunning && s.damageOf(&r, *c.verified).Kind != "":
				stays = false
			case c.size > c.Size:
				full, stays = true, owed
			}
			if !stays {
				c.unmark(needs)
			}
		}
		groups := expiredGroups
		if stays {
			c.marked[id], groups, spared = r.marks()&undecided == 0, keptGroups, spared || landed
		} else if c.doomed[id] = row.Offset; landed {
			c.note.Until = max(c.note.Until, r.written())
		}
		if landed {
			groups[r.Run], groups[cmp.Or(r.Job, r.ID)] = true, true
		}
	}
	for group := range expiredGroups {
		if !slices.Contains(c.note.Incomplete, group) && keptGroups[group] {
			c.note.Incomplete = append(c.note.Incomplete, group)
		}
	}
	c.note.Incomplete = slices.DeleteFunc(c.note.Incomplete, func(group string) bool { return group == "" || !keptGroups[group] })
	return nil
}

// needs is what the latest record to be marked needs, and nothing that was marked before it. Its blobs are the latest batch of the marks.
type needs struct {
	links []string
	size  int64
}

// recordOverhead is the size of a record's frame in the journal, and of its row in the index.
const recordOverhead = 72 + history.RowSize

// mark keeps all that a record needs.
func (c *collection) mark(r *record) (own needs, err error) {
	c.marks.BeginBatch()
	encoded, err := tree.Encoding.Marshal(r)
	own.size = int64(len(encoded)) + recordOverhead
	keepBlob := func(id blob.ID) {
		if size, isNew := c.store.blobs.Mark(c.marks, id); isNew {
			own.size += size
		}
	}
	keep := func(entry *tree.Entry) {
		if entry == nil {
			return
		}
		for _, chunk := range entry.Content.Chunks {
			keepBlob(chunk.ID)
		}
		inode := entry.ForeignInode()
		if entry.Shared != nil {
			inode = entry.Shared.Number
		} else if inode == 0 {
			return
		}
		if name := strconv.FormatUint(inode, 10); !c.links[name] {
			c.links[name], own.links = true, append(own.links, name)
		}
	}
	for _, stored := range r.parts() {
		keep(&tree.Entry{Content: stored.Manifest})
		err = errors.Join(err, tree.ReadManifest(c.store.blobs, stored.Manifest, func(change tree.Change) {
			keep(change.Before)
			keep(change.After)
			for _, companion := range change.Companions.All() {
				keep(companion.Entry)
			}
		}))
	}
	contents, failure := c.store.databaseContents(r)
	for _, content := range contents {
		for _, id := range content.Blobs {
			keepBlob(id)
		}
	}
	err = errors.Join(err, failure)
	if c.size += own.size; err != nil {
		err = fmt.Errorf("the changes of %s cannot be read: %w", r.ID, err)
	}
	return own, err
}

func (c *collection) unmark(own needs) {
	c.marks.Withdraw()
	for _, name := range own.links {
		delete(c.links, name)
	}
	c.size -= own.size
}

// markUnderWay keeps what was saved before the pins were set, and is in no record that choose saw.
func (c *collection) markUnderWay() error {
	s := c.store
	c.markImages()
	s.mu.Lock()
	for earlier := slices.Clone(s.locked); slices.ContainsFunc(earlier, func(w *Workspace) bool { return slices.Contains(s.locked, w) }); {
		s.unlocked.Wait()
	}
	s.mu.Unlock()

	names, err := s.layers.Names()
	for _, name := range names {
		err = errors.Join(err, c.markNotes(name))
	}

	for _, id := range s.history.Having(history.Any) {
		if final := c.marked[id]; final {
			continue
		}
		if r, _, found := s.history.Get(id); found {
			_, failure := c.mark(&r)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// markImages keeps the rows of the databases' latest images.
func (c *collection) markImages() {
	if c.store.images == nil {
		return
	}
	for _, content := range c.store.images() {
		for _, id := range content.Blobs {
			size, _ := c.store.blobs.Mark(c.marks, id)
			c.size += size
		}
	}
}

func (c *collection) markNotes(layer string) error {
	if r, found := c.store.turns.Find(func(r *Recording) bool { return r.job.first.ID == layer }); found {
		defer r.takeTurn().End()
	}
	return c.store.readNotes(layer, func(logged loggedNote) {
		if before := logged.Note.Before; before != nil {
			for _, chunk := range before.Content.Chunks {
				c.store.blobs.Mark(c.marks, chunk.ID)
			}
		}
	})
}
