package gitrepo

import "clawrun/snapshot/internal/gitindex"

// Index reads the worktree's index as it is afterwards. It returns nil if there is none.
func (p *Pair) Index() *gitindex.Index { return p.after.index(p.own) }

// Committed returns the content that the commit which was checked out has at a path, or nil.
func (p *Pair) Committed(name string) []byte {
	id := p.at(p.heads[0], name)
	if id == "" {
		return nil
	}
	p.before.readsBlobs = true
	for _, pack := range p.before.packs {
		pack.readsBlobs, pack.bases = true, nil
	}
	if found := p.before.read(id); found.kind == kindBlob {
		return found.body
	}
	return nil
}
