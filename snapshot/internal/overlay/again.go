package overlay

import (
	"path"

	"clawrun/snapshot/internal/tree"
)

// memory lets an upper that is still in use be read again for what is new in it.
type memory struct {
	// seen has the upper's entries as they were last read, by directory and name.
	seen map[string]map[string]*tree.Entry
	// ours has the real entries as the layer's own commits left them.
	ours map[string]tree.Stamp
}

func (m memory) known(name string) *tree.Entry { return m.seen[path.Dir(name)][path.Base(name)] }

// unchanged reports whether an upper entry other than a directory has been dealt with already.
func (m memory) unchanged(name string, entry *tree.Entry) bool {
	known := m.known(name)
	// Whiteouts are all links to one inode, whose times mean nothing.
	return known != nil && entry != nil && !entry.IsDir() && (known.Seen == entry.Seen || isWhiteout(known) && isWhiteout(entry))
}

// sameDir reports whether an upper directory is the one that was read before.
func (m memory) sameDir(name string, entry *tree.Entry) bool {
	known := m.known(name)
	return known.IsDir() && entry.IsDir() && known.Seen.Inode == entry.Seen.Inode
}

// Settle notes that the result has been committed or held, so that the next
// Collect finds only what is written from now on.
func (r *Result) Settle(committed bool) {
	l := r.layer
	if l.seen, l.seed = r.seen, r.root; l.ours == nil {
		l.ours = map[string]tree.Stamp{}
	}
	l.originals.advance(l.memory)
	lower := l.Lower.Cursor()
	defer lower.Close()
	if committed {
		l.forgetOwnPages(r.Changes)
	}
	for change := range tree.All(r.Changes) {
		if r.joined[change.Path] {
			delete(l.ours, change.Path) // The real file has lines that the upper lacks, so it must never be replaced.
			continue
		} else if !committed {
			continue
		}
		l.forgetLanded(change.Path)
		// Someone may have written to the file since it landed.
		if now, _ := l.Owners.DescribePath(lower, change.Path); now != nil && (!now.IsFile() || now.Foreign || sameSizeAndTime(now, change.After)) {
			l.ours[change.Path] = now.Seen
		}
	}
}

func sameSizeAndTime(a, b *tree.Entry) bool {
	return b != nil && a.Content.Size == b.Content.Size && a.Mtime == b.Mtime
}
